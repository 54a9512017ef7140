#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "config/config.hpp"
#include "state/snapshot.hpp"
#include "state/status.hpp"

namespace iogate {

struct PrestageCount {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
};

struct MetricsInput {
  const Config& config;
  const Snapshot& snapshot;
  /// Whether the snapshot reached the disk.
  bool published;
  /// Empty while the gate is not reporting.
  const std::optional<Status>& gate;
  const std::map<std::string, PrestageCount>& prestaged;
};

/// A page in Prometheus's text format. A figure that is unknown has no sample.
std::string render_metrics(const MetricsInput& input);

}  // namespace iogate
