#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/state/room.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// The monitor's latest word on one resource.
struct SnapshotEntry {
  std::string name;
  /// When the reading was taken. It stands while later polls fail, until StaleAfter has passed.
  WallTime time{};
  Room room{};
  /// Bytes per second.
  std::optional<double> throughput{};
  std::optional<double> streams{};
  /// Why the latest poll failed. Every user can see it, so it holds no URL query or token.
  std::string problem{};
  /// Of an SE whose figures come from the nodes.
  std::optional<Slowdowns> slowdowns{};
  /// The job steps that the brake pauses, or in observe mode would.
  int paused_steps = 0;
};

/// Written by the monitor and read by the gate.
using Snapshot = std::vector<SnapshotEntry>;

std::string snapshot_path(const std::string& state_dir);
std::string encode_snapshot(const Snapshot& snapshot);
/// Throws Error for a damaged file or a newer format.
Snapshot decode_snapshot(std::string_view text);

}  // namespace iogate
