#pragma once

#include <vector>

#include "config/record.hpp"

namespace iogate {

/// How the monitor process reads one resource's load.
struct MonitorConfig {
  /// Whether any source is configured.
  bool monitored() const;
};

/// `line` is the resource's own line; `servers` are the ServerName lines that name it.
MonitorConfig read_monitor_config(Record& line, const std::vector<Record*>& servers);

/// Settings of the monitor process as a whole.
struct ServiceConfig {};

ServiceConfig read_service_config(Record& globals);

}  // namespace iogate
