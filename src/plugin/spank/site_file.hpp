#pragma once

#include <string>
#include <vector>

#include "common/config/learn_config.hpp"
#include "common/service/messages.hpp"

namespace iogate::node {

/// What a node takes from iogate.conf, if it has that file. A job service's word goes before it.
struct SiteFile {
  std::vector<service::NodeSettings::Storage> storage;
  double stream_rate = LearnConfig().stream_rate;
  std::string monitor_user = kDefaultMonitorUser;
};

/// Gives the defaults if there is no file. Other keys are not checked, so that a node goes on
/// working under a newer controller. Throws Error for an unreadable file or a bad value.
SiteFile read_site_file(const std::string& path);

}  // namespace iogate::node
