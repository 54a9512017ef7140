#include "node/step/pauser.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "common/service/pause_limits.hpp"
#include "node/step/guarded.hpp"

namespace iogate::node {
namespace {

/// By then a step has dealt with what arrived during its pause, and waits for more. The service
/// leaves it all of its shortest run, by the service's own clock.
constexpr Seconds kSettlingTime = service::kShortestRun / 2;
constexpr Seconds kPauseAfterFailure{10};
constexpr Seconds kStopWait{0.5};

}  // namespace

void Pauser::use(CpuGroup group) {
  const std::lock_guard lock(mutex_);
  group_ = std::move(group);
  if (has_thread_ || is_stopped_) return;
  // It inherits the caller's blocked signals.
  std::thread(&Pauser::run, this).detach();
  has_thread_ = true;
}

void Pauser::order(Seconds length) {
  const std::lock_guard lock(mutex_);
  if (length > Seconds(0)) last_ordered_ = steady_now();
  ordered_until_ = steady_now() + std::min(length, service::kLongestPause);
  alarm_.notify_all();
}

void Pauser::stop() {
  Lock lock(mutex_);
  is_stopped_ = true;
  alarm_.notify_all();
  alarm_.wait_for(lock, kStopWait, [this] { return !has_thread_; });
}

Pauser::State Pauser::state() const {
  const std::lock_guard lock(mutex_);
  const Time now = steady_now();
  const bool is_in_use = now - service::kLongestPause < last_ordered_;
  return {.hides_step = paused_at_ || now - kSettlingTime < resumed_at_,
          .total = total_ + (now - paused_at_.value_or(now)),
          .has_failed = now < next_try_,
          .is_in_use = is_in_use,
          .lacks_group = is_in_use && !group_};
}

void Pauser::run() {
  std::optional<BrakeProcess> brake;
  Lock lock(mutex_);
  for (;;) {
    alarm_.wait(lock, [this] {
      return is_stopped_ || (steady_now() < ordered_until_ && steady_now() >= next_try_);
    });
    if (is_stopped_) break;
    bool has_paused = false;
    guarded("the step cannot be paused for now", [&] {
      pause(lock, brake);
      has_paused = true;
    });
    if (!lock) lock.lock();
    if (!has_paused) next_try_ = steady_now() + kPauseAfterFailure;
    lock.unlock();
    if (!has_paused) brake.reset();
    std::this_thread::sleep_for(kSettlingTime);
    shown_();
    lock.lock();
  }
  lock.unlock();
  brake.reset();
  lock.lock();
  has_thread_ = false;
  alarm_.notify_all();
}

void Pauser::pause(Lock& lock, std::optional<BrakeProcess>& brake) {
  const CpuGroup group = group_.value();
  lock.unlock();
  if (!brake) brake.emplace(group);
  brake->pause(service::kLongestPause);
  lock.lock();
  const Time began = steady_now();
  paused_at_ = began;
  // No order prolongs a pause.
  const auto end = [&] { return std::min(ordered_until_, began + service::kLongestPause); };
  while (!is_stopped_ && steady_now() < end()) alarm_.wait_for(lock, end() - steady_now());
  lock.unlock();
  brake->resume();
  lock.lock();
  resumed_at_ = steady_now();
  total_ += resumed_at_ - began;
  paused_at_.reset();
}

}  // namespace iogate::node
