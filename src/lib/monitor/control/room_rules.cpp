#include "monitor/control/room_rules.hpp"

#include <algorithm>

#include "common/state/limits.hpp"

namespace iogate {
namespace {

/// A part of High. A load that hovers at a threshold must not change the state at every poll.
constexpr double kHysteresis = 0.05;

double margin_of(const Thresholds& thresholds) {
  return std::min(kHysteresis * thresholds.high, (thresholds.high - thresholds.low) / 2);
}

/// The loads at which an overload begins and ends.
struct Overload {
  double begins;
  double ends;
};

Overload overload_of(const Thresholds& thresholds, const std::optional<Occupancy>& estimate) {
  const double tolerance = estimate ? kOverfull : 1;
  return {tolerance * thresholds.high, tolerance * (thresholds.high - margin_of(thresholds))};
}

/// Past the optimum, a load such as a queue's length grows faster than the streams do.
bool is_own_load(const RoomEvidence& seen, double fill, double budget) {
  if (seen.is_felt) return true;
  const double own = std::max(seen.own_streams, seen.transfers);
  if (seen.streams) return *seen.streams <= kOverfull * own;
  const double own_fill = own / std::max(budget, 1.0);
  return fill <= own_fill * std::max(own_fill, kOverfull);
}

}  // namespace

LoadState state_at(const Thresholds& thresholds, double load, LoadState before,
                   const std::optional<Occupancy>& estimate) {
  const Overload overload = overload_of(thresholds, estimate);
  if (load >= (before == LoadState::kOverloaded ? overload.ends : overload.begins))
    return LoadState::kOverloaded;
  // The estimate may know of a peak that the load misses.
  if (estimate) load = std::max(load, estimate->fill * thresholds.high);
  const double margin = before == LoadState::kUnderused ? margin_of(thresholds) : 0;
  return load < thresholds.low + margin ? LoadState::kUnderused : LoadState::kNormal;
}

Room next_room(const Config& config, ResourceId id, const Room& before, const RoomEvidence& seen) {
  const ResourceConfig& own = config.resources.at(id);
  const Thresholds thresholds = seen.thresholds.value_or(thresholds_of(config.settings, own));
  const Advice& advice = seen.advice;
  Room room{.load = seen.load,
            .budget = advice.budget,
            .budget_reason = advice.reason,
            .last_budget = advice.budget ? advice.budget : before.last_budget};
  if (!seen.load && !advice.budget) return room;
  room.state = seen.load ? state_at(thresholds, *seen.load, before.state, advice.occupancy)
                         : LoadState::kNormal;
  room.file_pace = advice.file_pace.value_or(1);
  room.occupancy = advice.occupancy;
  room.is_batch = advice.is_batch;
  room.is_felt = seen.is_felt;

  const double budget = limits_of(config, id, room, seen.orders).budget;
  if (seen.load) {
    const double fill = *seen.load / thresholds.high;
    // Under High there is room for one job, however small the budget.
    room.occupancy =
        advice.occupancy.value_or(Occupancy{fill, std::max(budget * (kOverfull - fill), 1.0),
                                            own.monitor.reading_interval(config.poll_interval)});
    // Transfers fill their slots on purpose, and give way by themselves. If that load held jobs,
    // the queue for the slots would run dry.
    const double by_transfers = thresholds.high * seen.transfers / std::max(budget, 1.0);
    const Overload overload = overload_of(thresholds, advice.occupancy);
    // A slowdown that holding back would not cure is shown, but holds no job.
    const bool is_in_vain = seen.is_felt && advice.occupancy && advice.occupancy->fill < kOverfull;
    if (room.state == LoadState::kOverloaded && !is_in_vain &&
        *seen.load - by_transfers >= overload.ends)
      room.blocked_from = *seen.load >= overload.begins ? overload.begins : overload.ends;
  }
  if (!room.occupancy) return room;
  room.occupancy->room += seen.transfers;
  room.is_own_load = is_own_load(seen, room.occupancy->fill, budget);
  return room;
}

}  // namespace iogate
