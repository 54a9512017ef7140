#include "steer/brake.hpp"

#include <utility>

#include "steer/pause_limits.hpp"

namespace iogate::service {
namespace {

/// Streams come whole, so a limit is met to the nearest one.
constexpr double kSlack = 0.5;
/// A report that arrives within this time of an order may have crossed it.
constexpr Seconds kOrderTime{0.25};

template <typename Item>
void set_member(std::set<Item>& items, const Item& item, bool is_member) {
  if (is_member) items.insert(item);
  if (!is_member) items.erase(item);
}

}  // namespace

void Brake::count(ClientId id, int sign) {
  const Step& step = steps_.at(id);
  (step.is_paused ? paused_streams_ : running_streams_) += sign * step.use.streams;
  if (step.is_paused) return set_member(paused_, {step.paused_until, id}, sign > 0);
  if (step.use.streams < kMovingStreams || step.use.allowance < kShortestRun) return;
  set_member(pausable_, {step.use.paused_share, id}, sign > 0);
}

void Brake::set_paused(ClientId id, Seconds length, Time now) {
  count(id, -1);
  Step& step = steps_.at(id);
  step = {step.use, length > Seconds(0), now, now + length};
  count(id, 1);
}

void Brake::order(ClientId id, Seconds length, Time now) {
  set_paused(id, length, now);
  orders_.push_back({id, length});
}

bool Brake::is_paused(ClientId id) const {
  const auto found = steps_.find(id);
  return found != steps_.end() && found->second.is_paused;
}

void Brake::update(ClientId id, const Use& use, Time now) {
  if (is_paused(id) && (use.streams < kMovingStreams || use.allowance <= Seconds(0)))
    order(id, Seconds(0), now);
  const auto [found, is_new] = steps_.try_emplace(id);
  Step& step = found->second;
  if (!is_new) count(id, -1);
  step.use = use;
  if (use.streams > 0) return count(id, 1);
  steps_.erase(found);
  // Sums of fractions do not return to exactly 0.
  if (steps_.empty()) running_streams_ = paused_streams_ = 0;
}

void Brake::confirm(ClientId id, bool is_paused, Time now) {
  const auto found = steps_.find(id);
  if (found == steps_.end() || found->second.is_paused == is_paused) return;
  if (now < found->second.ordered_at + kOrderTime) return;
  if (is_paused) return update(id, {}, now);
  set_paused(id, Seconds(0), now);
}

void Brake::exempt(ClientId id, Time now) {
  const auto found = steps_.find(id);
  if (found != steps_.end()) update(id, {found->second.use.streams, Seconds(0)}, now);
}

std::vector<Brake::Order> Brake::decide(double allowed, Time now) {
  while (!paused_.empty()) {
    const auto [until, id] = *paused_.begin();
    const bool fits = running_streams_ + steps_.at(id).use.streams <= allowed + kSlack;
    if (until > now && !fits && running_streams_ >= kMovingStreams) break;
    order(id, Seconds(0), now);
  }
  due_ = Time::max();
  for (auto next = pausable_.begin();
       next != pausable_.end() && running_streams_ > allowed + kSlack;) {
    const ClientId id = (next++)->second;
    const Step& step = steps_.at(id);
    // The last step runs, however wide it is.
    if (running_streams_ - step.use.streams < kMovingStreams) break;
    if (now < step.ordered_at + kShortestRun) {
      due_ = std::min(due_, step.ordered_at + kShortestRun);
    } else {
      order(id, std::min(kLongestPause, step.use.allowance), now);
    }
  }
  if (!paused_.empty()) due_ = std::min(due_, paused_.begin()->first);
  return std::exchange(orders_, {});
}

}  // namespace iogate::service
