#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"

namespace iogate {

/// What one try of a resource's monitor gave.
struct Probe {
  std::string name;
  std::optional<double> load, throughput, streams;
  /// Empty if every source gave every figure that it was asked for.
  std::string problem;
  std::string warning{};
};

/// Tries all monitored resources at the same time. A counter is sampled twice, a second apart.
std::vector<Probe> probe_monitors(const Config& config);
/// Asks no source, and gives a problem for each selector that cannot work on any page.
std::vector<Probe> probe_selectors(const Config& config);

}  // namespace iogate
