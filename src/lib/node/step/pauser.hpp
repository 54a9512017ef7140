#pragma once

// Follows the job service's orders to pause a step.

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "node/step/brake_process.hpp"

namespace iogate::node {

/// Pauses one step when the job service says so, within bounds that it keeps by itself.
///
/// It has a thread of its own, which waits for nothing but the clock while the step is paused. So
/// no service, network or storage that hangs can prolong a pause. Any thread may call.
class Pauser {
 public:
  struct State {
    /// It is paused, or has only just gone on, so a sample would not show what it does.
    bool hides_step = false;
    Seconds total{0};
    /// The latest try has failed, and it is too soon for another.
    bool has_failed = false;
    /// A pause has been ordered lately, and for the second, use() has yet to be called.
    bool is_in_use = false;
    bool lacks_group = false;
  };

  /// `shown` is called, with no lock held, when a step that was hidden can be sampled again.
  explicit Pauser(std::function<void()> shown) : shown_(std::move(shown)) {}

  /// No order is followed until this is called. The thread starts with the first call.
  void use(CpuGroup group);
  /// A length of 0 ends the pause.
  void order(Seconds length);
  /// Ends any pause, for good. It waits a moment for the thread.
  void stop();

  State state() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void run();
  void pause(Lock& lock, std::optional<BrakeProcess>& brake);

  const std::function<void()> shown_;

  mutable std::mutex mutex_;
  std::condition_variable alarm_;
  std::optional<CpuGroup> group_;
  /// The end of the pause that is ordered. It is in the past if there is none.
  Time ordered_until_ = Time::min();
  Time last_ordered_ = Time::min();
  std::optional<Time> paused_at_;
  Time resumed_at_ = Time::min();
  Time next_try_ = Time::min();
  Seconds total_{0};
  bool has_thread_ = false;
  bool is_stopped_ = false;
};

}  // namespace iogate::node
