#include "monitor/steer/storage_streams.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace iogate::service {
namespace {

/// With no load figure, only demand this far past the budget is taken for an overload.
constexpr double kWellPast = 1.5;
/// However many streams other clients hold, the cluster's jobs keep this part of the budget.
constexpr double kLeastShare = 0.25;
/// Keeping back this part of the streams must show in the load, if they are its cause.
constexpr double kTellingCut = 0.3;
/// A load is usually a mean over at least this time.
constexpr Seconds kShortestTrial{3};
/// What pauses keep back counts as lasting by this much more with each poll.
constexpr double kLastingPerPoll = 0.02;
constexpr double kNoLimit = 1e9;

}  // namespace

void StorageStreams::Figures::add_to(Usage& usage) const {
  // A controller that took paused jobs for harmless would admit more without end. One that saw each
  // pause would leave cores idle for the sake of bursts, which the brake smooths.
  usage.slots_used *= 1 - lasting_excess;
  usage.held_for_budget += paused;
  if (held + awaited == 0) return;
  usage.slots_used = std::max<double>(std::min(usage.slots_used, usage.slots), held);
  usage.held += awaited;
  usage.held_for_budget += awaited;
}

double StorageStreams::other_streams() const {
  return brake.running_streams() + (conditions_.enforces ? 0 : brake.paused_streams());
}

double StorageStreams::wanted() const {
  return queue.held() + queue.awaited() + brake.running_streams() + brake.paused_streams();
}

void StorageStreams::advance(Time now) {
  const Seconds passed = now - advanced_at_.value_or(now);
  advanced_at_ = now;
  since_poll_ += passed;
  const double counted = conditions_.counts_paused
                             ? brake.running_streams() + brake.paused_streams()
                             : other_streams();
  stream_seconds_ += (queue.held() + counted) * passed.count();
  paused_seconds_ += (brake.running_streams() + brake.paused_streams() - counted) * passed.count();
  totals_.waited_for += queue.awaited() * passed;
  (conditions_.enforces ? totals_.paused_for : totals_.would_pause_for) +=
      brake.paused_steps() * passed;
  held_.set(queue.held(), now, kIntervalsCovered * conditions_.interval);
}

void StorageStreams::poll(Time now) {
  advance(now);
  const Limits& limits = conditions_.limits;
  const double used = since_poll_ > Seconds(0) ? stream_seconds_ / since_poll_.count() : 0;
  const double kept_back =
      paused_seconds_ > 0 ? paused_seconds_ / (paused_seconds_ + stream_seconds_) : 0;
  totals_.lasting_excess = std::min(kept_back, totals_.lasting_excess + kLastingPerPoll);
  stream_seconds_ = paused_seconds_ = 0;
  since_poll_ = {};
  lowest_budget_ = capacity_.streams() ? std::min(lowest_budget_, limits.budget) : limits.budget;
  capacity_.observe(limits, used, wanted(), is_lumpy());
  try_brake(kept_back);
  // A fallback budget is a guess on the safe side, and no reason to pause anyone.
  const bool is_blind = !limits.load && !limits.occupancy && !limits.fallback;
  const double demand = wanted() - queue.awaited();
  const double budget = std::max(limits.budget, 1.0);
  const bool engages = blind_polls_left_ > 0 ? demand > budget : demand > kWellPast * budget;
  blind_polls_left_ = !is_blind ? 0 : (engages ? kCalmPolls : std::max(blind_polls_left_ - 1, 0));
}

bool StorageStreams::is_lumpy() const {
  const std::optional<double> limit = brake_limit();
  return limit && conditions_.enforces && !conditions_.counts_paused &&
         brake.widest() > kWellPast * *limit;
}

double StorageStreams::least_streams() const {
  return std::max(kLeastShare * std::min(lowest_budget_, wanted()), 1.0);
}

void StorageStreams::try_brake(double kept_back) {
  const std::optional<Occupancy>& occupancy = conditions_.limits.occupancy;
  const std::optional<double> capacity = capacity_.streams();
  if (!occupancy || !capacity) {
    trial_ = {};
    return;
  }
  // Controller=auto estimates the lag, and finds any at all in a load that answers to nothing.
  const Seconds reading = conditions_.reading_interval;
  const Seconds lag = std::max(std::clamp(occupancy->lag, reading, 4 * reading), kShortestTrial);
  // Collapsed storage takes seconds to serve what paused jobs had asked for.
  const int polls = 2 + static_cast<int>(std::lround((lag + kLongestPause) / conditions_.interval));
  trial_.observe({.fill = occupancy->fill,
                  .has_cut = kept_back >= kTellingCut,
                  .is_at_floor = *capacity <= least_streams(),
                  .patience = is_lumpy() ? 3 * polls : polls});
}

int StorageStreams::transfer_limit() const {
  const Limits& limits = conditions_.limits;
  if (limits.orders.is_closed) return 0;
  const double all = std::min(limits.budget, capacity_.streams().value_or(limits.budget));
  return static_cast<int>(std::clamp(std::round(all - other_streams()), 1.0, kNoLimit));
}

std::optional<double> StorageStreams::brake_limit() const {
  if (!conditions_.has_brake || trial_.is_resting()) return std::nullopt;
  if (blind_polls_left_ > 0) return std::max(conditions_.limits.budget, 1.0);
  const std::optional<double> capacity = capacity_.streams();
  if (!capacity) return std::nullopt;
  // Streams come whole, and a fraction would have them swing around the peak.
  return std::round(std::max(*capacity, least_streams()));
}

// Waiters are charged so that the gate starts no job that would only join them. While slots are
// free, a newcomer would not have to, so all the waiters together count as no more than the busy.
double StorageStreams::charged_slots(int held, int awaited) const {
  const int busy = queue.held() - blocked_slots;
  if (busy > 0 && busy >= transfer_limit()) return held + awaited;
  return held + awaited * std::min(1.0, busy / std::max<double>(queue.awaited(), 1));
}

std::string StorageStreams::obstacle() const {
  const Limits& limits = conditions_.limits;
  if (limits.orders.is_closed) return "closed by an admin";
  if (queue.held() + queue.awaited() >= transfer_limit()) {
    return fmt::format("{} of {} transfer slots are held, with {} more wanted", queue.held(),
                       transfer_limit(), queue.awaited());
  }
  if (limits.load_blocks())
    return fmt::format("load {:.2f} >= {:.2f}", limits.load.value_or(0),
                       limits.blocked_from.value_or(0));
  if (wanted() + 1 > std::max(limits.budget, 1.0) + 0.5)
    return fmt::format("{:.1f} of {:g} streams are in use", wanted(), limits.budget);
  return "";
}

StorageStreams::Figures StorageStreams::figures() const {
  Figures now = totals_;
  now.limit = transfer_limit();
  now.held = queue.held();
  now.awaited = queue.awaited();
  if (conditions_.enforces) now.recently_held = std::max(held_.peak(), now.held);
  now.has_brake = conditions_.has_brake;
  now.is_engaged = is_engaged();
  now.is_resting = trial_.is_resting();
  now.paused = brake.paused_steps();
  return now;
}

}  // namespace iogate::service
