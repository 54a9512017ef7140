#pragma once

#include <string>
#include <vector>

#include "common/config/address.hpp"
#include "common/config/record.hpp"

namespace iogate {

inline constexpr const char* kDefaultMonitorUser = "iogate";

/// Where the monitor serves nodes and jobs.
struct JobServiceConfig {
  /// One for each host that may run a monitor. Empty if there is no service.
  std::vector<Address> addresses;
  /// Clients take a service for genuine if it runs as this user, SlurmUser or root.
  std::string monitor_user = kDefaultMonitorUser;
};

JobServiceConfig read_job_service_config(Record& globals);

/// Which of a job's traffic is an SE's.
struct TrafficConfig {
  /// Absolute paths with no empty or "." part, and no slash at the end unless the path is "/".
  std::vector<std::string> mounts;
  std::vector<PeerPattern> hosts;

  bool empty() const { return mounts.empty() && hosts.empty(); }
  bool operator==(const TrafficConfig&) const = default;
};

TrafficConfig read_traffic_config(Record& storage_line);

}  // namespace iogate
