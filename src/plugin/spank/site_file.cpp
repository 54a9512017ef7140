#include "plugin/spank/site_file.hpp"

#include <unistd.h>

#include "common/config/locate.hpp"
#include "common/util/file.hpp"

namespace iogate::node {

SiteFile read_site_file(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return {};
  SiteFile site;
  for (Record& line : read_records(read_file(path, kMaxConfigBytes), path)) {
    if (const std::optional<std::string> name = line.text("StorageName")) {
      site.storage.push_back({*name, read_traffic_config(line), line.flag("Default") == true});
    }
    if (line.text("LearnStreamRate")) site.stream_rate = read_learn_config(line).stream_rate;
    site.monitor_user = line.text("MonitorUser").value_or(site.monitor_user);
  }
  if (site.storage.size() == 1) site.storage.front().is_default = true;
  return site;
}

}  // namespace iogate::node
