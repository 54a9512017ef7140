#include "common/config/job_service_config.hpp"

#include <climits>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

/// A node compares each open file and socket with every item.
constexpr std::size_t kMaxItems = 1000;

std::vector<std::string> bounded_list(Record& line, std::string_view key) {
  std::vector<std::string> items = line.list(key);
  if (items.size() > kMaxItems) line.fail(key, fmt::format("{} has over {} items", key, kMaxItems));
  return items;
}

std::string read_mount(Record& line, const std::string& item) {
  if (item.starts_with('/') && item.find(":/") != std::string::npos)
    line.fail("Mount", "Mount has a colon before a path; separate several with commas");
  bool valid = item.starts_with('/') && item.size() < PATH_MAX &&
               item.find_first_of("*?") == std::string::npos;
  std::string path;
  for (const std::string_view part : split(item, '/')) {
    if (part == "..") valid = false;
    if (!part.empty() && part != ".") path.append("/").append(part);
  }
  if (!valid) {
    line.fail("Mount", fmt::format("Mount '{}' must be an absolute path, without wildcards or '..'",
                                   printable(item)));
  }
  return path.empty() ? "/" : path;
}

}  // namespace

JobServiceConfig read_job_service_config(Record& globals) {
  JobServiceConfig config;
  if (const std::optional<std::string> text = globals.text("JobService")) {
    try {
      config.addresses = parse_addresses(*text);
    } catch (const Error& error) {
      globals.fail("JobService", fmt::format("JobService: {}", error.what()));
    }
  }
  const std::string user = globals.text("MonitorUser").value_or(config.monitor_user);
  if (user.empty() || user != printable(user) || user.find_first_of(" ,:") != user.npos) {
    globals.fail("MonitorUser",
                 fmt::format("MonitorUser '{}' must name one user", printable(user)));
  }
  config.monitor_user = user;
  return config;
}

TrafficConfig read_traffic_config(Record& storage_line) {
  TrafficConfig traffic;
  for (const std::string& item : bounded_list(storage_line, "Mount")) {
    traffic.mounts.push_back(read_mount(storage_line, item));
  }
  for (const std::string& item : bounded_list(storage_line, "Hosts")) {
    try {
      traffic.hosts.push_back(parse_peer_pattern(item));
    } catch (const Error& error) {
      storage_line.fail("Hosts", fmt::format("Hosts: {}", error.what()));
    }
  }
  return traffic;
}

}  // namespace iogate
