#include "gate/policy/resource.hpp"

#include <algorithm>

namespace iogate {
namespace {
/// A part of High. A load that hovers at a threshold must not change the state at every poll.
constexpr double kHysteresis = 0.05;
/// So few slots are no flood, and pacing them would only idle a small site.
constexpr double kLeastPaceBurst = 4;
constexpr double kFallbackWithoutSlots = 4;

double tolerance(const std::optional<Occupancy>& estimate) { return estimate ? kOverfull : 1; }
}  // namespace

Thresholds::Thresholds(const Settings& settings, const ResourceConfig& resource)
    : low_(resource.low.value_or(settings.low)), high_(resource.high.value_or(settings.high)) {
  // A resource that sets only High may put it under the site's Low, which then keeps its
  // proportion.
  if (low_ > high_) low_ = high_ * settings.low / settings.high;
  margin_ = std::min(kHysteresis * high_, (high_ - low_) / 2);
}

LoadState Thresholds::state_at(double load, LoadState before,
                               const std::optional<Occupancy>& estimate) const {
  if (load >= tolerance(estimate) * (before == LoadState::kOverloaded ? reopen() : high_))
    return LoadState::kOverloaded;
  // The estimate may know of a peak that the load misses.
  if (estimate) load = std::max(load, estimate->fill * high_);
  const bool underused = load < low_ + (before == LoadState::kUnderused ? margin_ : 0);
  return underused ? LoadState::kUnderused : LoadState::kNormal;
}

Resource::Resource(const Config& config, ResourceId id)
    : config_(&config),
      own_(&config.resources.at(id)),
      thresholds_(config.settings, *own_),
      reading_interval_(own_->monitor.reading_interval(config.poll_interval)) {
  stale_ = derive(LoadState::kUnknown);
}

void Resource::observe(const Signal& signal, Time taken_at) {
  const LoadState before = limits(taken_at).state;
  signal_ = signal;
  if (own_->control.kind == ControllerKind::kThreshold) signal_.budget = signal_.file_pace = {};
  if (own_->control.kind != ControllerKind::kAuto) signal_.occupancy = {};
  if (signal_.budget) last_budget_ = signal_.budget;
  LoadState state = signal_.budget ? LoadState::kNormal : LoadState::kUnknown;
  if (signal_.load) state = thresholds_.state_at(*signal_.load, before, signal_.occupancy);
  stale_at_ = taken_at + config_->stale_after;
  fresh_ = derive(state);
  stale_ = derive(LoadState::kUnknown);
}

void Resource::set_override(const Override& order) {
  override_ = order;
  fresh_ = derive(fresh_.state);
  stale_ = derive(LoadState::kUnknown);
}

double Resource::fallback_budget() const {
  if (own_->fallback_slots) return *own_->fallback_slots;
  double usual = own_->slots.value_or(kFallbackWithoutSlots * 2);
  if (own_->control.kind != ControllerKind::kThreshold) {
    usual = last_budget_.value_or(kFallbackWithoutSlots * 2);
  }
  const double half = std::max(usual / 2, 1.0);
  return std::min(half, own_->slots.value_or(half));
}

std::optional<Occupancy> Resource::occupancy(double budget) const {
  std::optional<Occupancy> found = signal_.occupancy;
  if (!found && signal_.load) {
    const double fill = *signal_.load / high();
    // Under High there is room for one job, however small the budget.
    found = {fill, std::max(budget * (kOverfull - fill), 1.0), reading_interval_};
  }
  if (found) found->room += signal_.transfers;
  return found;
}

Limits Resource::derive(LoadState state) const {
  const bool known = state != LoadState::kUnknown;
  const bool fixed = own_->control.kind == ControllerKind::kThreshold;
  const bool opened = override_.is_opened;
  Limits limits;
  limits.state = state;
  limits.orders = override_;
  if (known) limits.load = signal_.load;
  const double closes_at = tolerance(signal_.occupancy) * high();
  const double reopens_at = tolerance(signal_.occupancy) * thresholds_.reopen();
  limits.threshold = limits.load.value_or(closes_at) >= closes_at ? closes_at : reopens_at;

  if (override_.budget) {
    limits.budget = *override_.budget;
  } else if (fixed && (known || opened || !own_->monitor.monitored())) {
    limits.budget = own_->slots.value_or(0);
  } else if (known && signal_.budget) {
    limits.budget = std::min(*signal_.budget, own_->slots.value_or(*signal_.budget));
  } else {
    limits.budget = fallback_budget();
    limits.fallback = true;
  }

  // Transfers fill their slots on purpose, and give way by themselves. If that load held jobs, the
  // queue for the slots would run dry.
  const double by_transfers = high() * signal_.transfers / std::max(limits.budget, 1.0);
  limits.load_blocks = state == LoadState::kOverloaded && !opened &&
                       limits.load.value_or(0) - by_transfers >= reopens_at;
  if (known && !opened) limits.occupancy = occupancy(limits.budget);

  const double per_poll = std::max(own_->pace_or_default() * limits.budget, 1.0);
  limits.pace_burst = std::max(per_poll, kLeastPaceBurst);
  limits.pace_rate = per_poll / reading_interval_.count();
  const Settings& settings = config_->settings;
  const double scaled = std::max(5.0 * settings.same_file.value_or(4), limits.budget / 4);
  limits.user_burst = settings.burst ? *settings.burst : (settings.same_file != 0 ? scaled : 0);
  const double file_pace =
      known ? std::clamp(signal_.file_pace.value_or(1), kLeastFilePace, kMostFilePace) : 1;
  limits.file_rate = settings.usual_file_rate() * file_pace;
  // More than 1, so that a late start does not delay the next one.
  limits.file_burst = std::max(2 * file_pace, 1.5);
  return limits;
}

}  // namespace iogate
