#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/state/usage.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// The monitor's latest word on one resource. With neither load nor budget it means "unknown".
struct SnapshotEntry {
  std::string name;
  /// When the reading was taken. It stands while later polls fail, until StaleAfter has passed.
  WallTime time;
  std::optional<double> load;
  /// Bytes per second.
  std::optional<double> throughput;
  std::optional<double> streams;
  /// From Controller=auto or score, in slots. 0 lets nothing start.
  std::optional<double> budget;
  /// Why the controller last changed the budget.
  std::string budget_reason;
  /// Why the latest poll failed. Every user can see it, so it holds no URL query or token.
  std::string problem;
  /// From Controller=auto: see Signal::file_pace.
  std::optional<double> file_pace{};
  /// From Controller=auto.
  std::optional<Occupancy> occupancy{};
};

/// Written by the monitor and read by the gate.
using Snapshot = std::vector<SnapshotEntry>;

std::string snapshot_path(const std::string& state_dir);
std::string encode_snapshot(const Snapshot& snapshot);
/// Throws Error for a damaged file or a newer format.
Snapshot decode_snapshot(std::string_view text);

}  // namespace iogate
