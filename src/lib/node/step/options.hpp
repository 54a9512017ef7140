#pragma once

// The node plugin's options.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/address.hpp"

namespace iogate::node {

/// The cgroup IO weights of jobs that weigh 0 and 1.
struct WeightRange {
  double light = 50;
  double heavy = 500;
};

/// The words after the plugin's name in plugstack.conf.
struct Options {
  std::optional<WeightRange> io_weight;
  bool sockets = true;
  /// Empty if there is no job service.
  std::vector<Address> service;
  /// Whom the service runs as, if not as iogate.conf says.
  std::optional<std::string> monitor_user;
};

/// Throws Error for an unknown word or a bad value, and leaves the options as they were.
void read_option(std::string_view word, Options& options);

}  // namespace iogate::node
