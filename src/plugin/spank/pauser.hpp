#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "plugin/spank/cgroups.hpp"
#include "service/messages.hpp"

namespace iogate::node {

/// Pauses one step when the job service says so, within bounds that it keeps by itself.
///
/// It has a thread of its own, which waits for nothing but the clock while the step is frozen. So
/// no service, network or storage that hangs can prolong a pause. Any thread may call.
class Pauser {
 public:
  /// `changed` is called, with no lock held, when state() has something new to report.
  Pauser(std::uint32_t job, std::function<void()> changed)
      : job_(job), changed_(std::move(changed)) {}

  /// Call after each sample. `freezer` is empty if the step cannot be paused. `is_concerned` says
  /// that it moves data on an SE whose brake is engaged. The thread starts when that first happens.
  void note_sample(std::optional<Freezer> freezer, bool is_concerned);
  /// A length of 0 ends the pause.
  void order(Seconds length);
  /// Ends any pause, for good. It does not wait.
  void stop();

  service::PauseState state() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// What slurmctld has said of the job.
  struct Facts {
    service::JobRecord record;
    /// It is interactive, or has several nodes.
    bool is_exempt = false;
    std::optional<Seconds> time_limit;
    Time ends_at;
  };

  static std::optional<Facts> ask_slurm(std::uint32_t job);
  bool wants_facts() const { return is_concerned_ && steady_now() >= next_question_; }
  std::optional<Seconds> allowance() const;
  void run();
  void pause(Lock& lock, Seconds length);
  void announce(Lock& lock);

  const std::uint32_t job_;
  const std::function<void()> changed_;

  mutable std::mutex mutex_;
  std::condition_variable alarm_;
  std::optional<Freezer> freezer_;
  std::optional<Facts> facts_;
  Time next_question_ = Time::min();
  std::optional<Seconds> ordered_;
  std::optional<Time> paused_at_;
  Time resumed_at_ = Time::min();
  Seconds total_{0};
  bool is_concerned_ = false;
  bool has_thread_ = false;
  bool is_stopped_ = false;
};

}  // namespace iogate::node
