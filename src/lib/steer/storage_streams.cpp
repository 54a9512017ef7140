#include "steer/storage_streams.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace iogate::service {
namespace {

/// With no load figure, only demand this far past the budget is taken for an overload.
constexpr double kWellPast = 1.5;
/// A load that pauses do not lower may be other clients', and must not bring all jobs to a halt.
constexpr double kLeastShare = 0.25;
constexpr double kNoLimit = 1e9;

}  // namespace

void StorageStreams::Figures::add_to(Usage& usage) const {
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
  totals_.waited_for += queue.awaited() * passed;
  (conditions_.enforces ? totals_.paused_for : totals_.would_pause_for) +=
      brake.paused_steps() * passed;
  held_.set(queue.held(), now, kIntervalsCovered * conditions_.interval);
}

void StorageStreams::poll(Time now) {
  advance(now);
  const Limits& limits = conditions_.limits;
  const double used = since_poll_ > Seconds(0) ? stream_seconds_ / since_poll_.count() : 0;
  stream_seconds_ = 0;
  since_poll_ = {};
  capacity_.observe(limits, used, wanted());
  // A fallback budget is a guess on the safe side, and no reason to pause anyone.
  const bool is_blind = !limits.load && !limits.occupancy && !limits.fallback;
  const double demand = wanted() - queue.awaited();
  const double budget = std::max(limits.budget, 1.0);
  const bool engages = blind_polls_left_ > 0 ? demand > budget : demand > kWellPast * budget;
  blind_polls_left_ = !is_blind ? 0 : (engages ? kCalmPolls : std::max(blind_polls_left_ - 1, 0));
}

std::optional<double> StorageStreams::engaged_at() const {
  if (!conditions_.has_brake) return std::nullopt;
  if (blind_polls_left_ > 0) return std::max(conditions_.limits.budget, 1.0);
  const std::optional<double> capacity = capacity_.streams();
  if (!capacity) return std::nullopt;
  return std::max(*capacity, kLeastShare * std::min(conditions_.limits.budget, wanted()));
}

int StorageStreams::transfer_limit() const {
  const Limits& limits = conditions_.limits;
  if (limits.orders.is_closed) return 0;
  const double all = std::min(limits.budget, capacity_.streams().value_or(limits.budget));
  return static_cast<int>(std::clamp(std::round(all - other_streams()), 1.0, kNoLimit));
}

double StorageStreams::brake_limit() const {
  const std::optional<double> all = engaged_at();
  if (!all) return std::numeric_limits<double>::infinity();
  // Jobs that ask for slots must not lose to those that just read, so they can claim half.
  const double claimed = std::min<double>(queue.held() + queue.awaited(), *all / 2);
  return *all - std::max<double>(queue.held(), claimed);
}

std::string StorageStreams::obstacle() const {
  const Limits& limits = conditions_.limits;
  if (limits.orders.is_closed) return "closed by an admin";
  if (queue.held() + queue.awaited() >= transfer_limit()) {
    return fmt::format("{} of {} transfer slots are held, and {} more are wanted", queue.held(),
                       transfer_limit(), queue.awaited());
  }
  if (limits.load_blocks)
    return fmt::format("load {:.2f} >= {:.2f}", limits.load.value_or(0), limits.threshold);
  if (wanted() + 1 > std::max(limits.budget, 1.0) + 0.5)
    return fmt::format("{:.1f} of {:g} streams are in use", wanted(), limits.budget);
  return "";
}

StorageStreams::Figures StorageStreams::figures() const {
  Figures now = totals_;
  now.limit = transfer_limit();
  now.held = queue.held();
  now.awaited = queue.awaited();
  now.recently_held = std::max(held_.peak(), now.held);
  now.has_brake = conditions_.has_brake;
  now.is_engaged = is_engaged();
  now.paused = brake.paused_steps();
  return now;
}

}  // namespace iogate::service
