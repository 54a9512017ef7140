#include "common/state/limits.hpp"

#include <algorithm>

namespace iogate {
namespace {

/// So few slots are no flood, and pacing them would only idle a small site.
constexpr double kLeastPaceBurst = 4;
constexpr double kFallbackWithoutSlots = 4;

/// Empty if the fallback budget applies.
std::optional<double> known_budget(const ResourceConfig& own, const Room& room,
                                   const Override& orders) {
  if (orders.budget) return orders.budget;
  const bool is_known = room.state != LoadState::kUnknown;
  if (own.control.kind == ControllerKind::kThreshold)
    return is_known || orders.is_opened || !own.monitor.monitored() ? own.slots : std::nullopt;
  if (!is_known || !room.budget) return std::nullopt;
  return std::min(*room.budget, own.slots.value_or(*room.budget));
}

double fallback_budget(const ResourceConfig& own, const Room& room) {
  if (own.fallback_slots) return *own.fallback_slots;
  const std::optional<double> usual =
      own.control.kind == ControllerKind::kThreshold ? own.slots : room.last_budget;
  const double half = usual ? std::max(*usual / 2, 1.0) : kFallbackWithoutSlots;
  return std::min(half, own.slots.value_or(half));
}

}  // namespace

Limits limits_of(const Config& config, ResourceId id, const Room& room, const Override& orders) {
  const ResourceConfig& own = config.resources.at(id);
  Limits limits;
  limits.state = room.state;
  limits.orders = orders;
  if (room.state != LoadState::kUnknown) limits.load = room.load;
  if (room.state != LoadState::kUnknown && !orders.is_opened) {
    limits.blocked_from = room.blocked_from;
    limits.occupancy = room.occupancy;
    limits.is_own_load = room.is_own_load;
    limits.is_felt = room.is_felt;
  }
  const std::optional<double> budget = known_budget(own, room, orders);
  limits.budget = budget.value_or(fallback_budget(own, room));
  limits.fallback = !budget;
  limits.is_batch = room.is_batch && !orders.budget && limits.budget != own.slots;

  const double per_reading = std::max(own.pace_or_default() * limits.budget, 1.0);
  limits.pace_burst = std::max(per_reading, kLeastPaceBurst);
  limits.pace_rate = per_reading / own.monitor.reading_interval(config.poll_interval).count();

  const Settings& settings = config.settings;
  const double scaled = std::max(5.0 * settings.same_file.value_or(4), limits.budget / 4);
  // It stands in for the names of files, which do not matter where the nodes feel the overload.
  const bool staggers = settings.same_file != 0 && own.monitor.nodes != NodesRole::kMonitor;
  limits.user_burst = settings.burst ? *settings.burst : (staggers ? scaled : 0);
  const double file_pace = std::clamp(room.file_pace, kLeastFilePace, kMostFilePace);
  limits.file_rate = settings.usual_file_rate() * file_pace;
  // More than 1, so that a late start does not delay the next one.
  limits.file_burst = std::max(2 * file_pace, 1.5);
  return limits;
}

Resource::Resource(const Config& config, ResourceId id)
    : config_(&config),
      id_(id),
      thresholds_(thresholds_of(config.settings, config.resources.at(id))) {
  set_override({});
}

void Resource::observe(const Room& room, Time taken_at) {
  if (config_->resources[id_].monitor.nodes == NodesRole::kShown) return;
  room_ = room;
  stale_at_ = taken_at + config_->stale_after;
  set_override(fresh_.orders);
}

void Resource::set_override(const Override& orders) {
  fresh_ = limits_of(*config_, id_, room_, orders);
  stale_ = limits_of(*config_, id_, {.last_budget = room_.last_budget}, fresh_.orders);
}

std::vector<Resource> resources_of(const Config& config) {
  std::vector<Resource> resources;
  for (ResourceId id = 0; id < config.resources.size(); ++id) resources.emplace_back(config, id);
  return resources;
}

}  // namespace iogate
