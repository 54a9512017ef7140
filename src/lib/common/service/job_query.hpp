#pragma once

// Questions to the first job service that answers. Each throws Error with the cause for each
// address.

#include <vector>

#include "common/service/locate.hpp"

namespace iogate::service {

struct JobListing {
  std::vector<JobUsage> jobs;
  EndOfList end;
};

JobListing list_jobs(const ServiceLocation& service);
StreamRoom query_room(const ServiceLocation& service);
Json query_record(const ServiceLocation& service, const Json& question);

}  // namespace iogate::service
