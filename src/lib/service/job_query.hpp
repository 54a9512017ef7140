#pragma once

#include <vector>

#include "service/connection.hpp"

namespace iogate::service {

struct JobListing {
  std::vector<JobUsage> jobs;
  EndOfList end;
};

/// Asks the first service that answers. Throws Error with the cause for each address.
JobListing query_job_service(const std::vector<Address>& addresses, const Trust& trust);

}  // namespace iogate::service
