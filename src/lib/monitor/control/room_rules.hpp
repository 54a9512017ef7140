#pragma once

// From a resource's load, and its controller's advice, to its Room.

#include <optional>

#include "common/config/thresholds.hpp"
#include "common/state/override.hpp"
#include "monitor/control/controller.hpp"

namespace iogate {

/// All that a Room rests on.
struct RoomEvidence {
  /// With neither a load nor an advised budget, the room is unknown.
  std::optional<double> load{};
  Advice advice{};
  /// The transfer slots that were held when the load was read.
  double transfers = 0;
  Override orders{};
  /// Those that slurmctld has loaded. Without them, the configuration's own apply.
  std::optional<Thresholds> thresholds{};
  /// All the streams that the site's monitor counts, and those that the cluster is known to have.
  std::optional<double> streams{};
  double own_streams = 0;
  /// For Room::is_felt.
  bool is_felt = false;
};

Room next_room(const Config& config, ResourceId id, const Room& before, const RoomEvidence& seen);

/// The state `before` lasts until the load is back over its threshold by a margin. `estimate` is
/// that of Controller=auto.
LoadState state_at(const Thresholds& thresholds, double load, LoadState before,
                   const std::optional<Occupancy>& estimate = {});

}  // namespace iogate
