#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "common/service/connection.hpp"

namespace iogate::service {

/// Where a command finds the job service, and how it knows that it is genuine.
struct ServiceLocation {
  std::vector<Address> addresses;
  Trust trust;
};

/// The site's configuration, or the defaults on a host that has no iogate.conf.
Config config_if_any();

/// Takes the address from `given`, from JobService or, unless the user is root, from what the gate
/// has told the job. Throws Error if there is none.
ServiceLocation locate_service(const std::optional<std::string>& given, const Config& config);

}  // namespace iogate::service
