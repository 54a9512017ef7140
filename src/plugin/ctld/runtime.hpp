#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "plugin/ctld/keeper.hpp"
#include "plugin/ctld/learner.hpp"
#include "plugin/ctld/status_log.hpp"

namespace iogate::ctld {

/// Runs the gate's threads. The courier and the learner do the file IO, under no lock. A third
/// sweeps the queue under the job lock and does no IO, so a hung disk only makes the load unknown.
///
/// The threads are never joined: Slurm unloads plugins while it holds locks that they may wait for.
class Runtime {
 public:
  enum class Urgency {
    /// A job may be waiting for the sweep in order to start.
    kSoon,
    /// As kSoon, and a refused job has used up some of the depth of Slurm's pass.
    kRefused,
    /// New jobs have come. Submissions come in floods, so they share their sweeps.
    kLazy,
  };

  static Runtime& instance();

  void attach(Role role);
  /// Needs the configuration read lock.
  void activate();
  /// As activate(), but only if slurm.conf has been read since.
  void reconfigured();
  /// For job_submit, which Slurm tells of no reconfigure. The other plugins make this needless.
  void notice_reconfigure();
  void deactivate();
  void wake(Urgency urgency);
  std::string status_json();
  Learner& learner() { return learner_; }

  // These need the job lock.
  /// Null while the gate has yet to count the running jobs.
  Keeper* keeper() { return current_ == generation_ ? keeper_.get() : nullptr; }
  /// The newest configuration.
  std::shared_ptr<const Site> site();
  /// Whether to refuse a job until keeper() is there.
  bool holds_at_start(const job_record_t* job);

 private:
  struct Report {
    Status status;
    PrivateStatus front;
  };

  void courier_loop();
  void sweeper_loop();
  void learner_loop();
  bool wait_for_work();
  void sweep_once();

  /// Guards what the threads and the hooks exchange. Nothing is locked while it is held.
  std::mutex mutex_;
  std::condition_variable sweeper_alarm_;
  std::condition_variable courier_alarm_;
  Roles roles_;
  bool threads_started_ = false;
  bool active_ = false;
  Time activated_at_;
  std::optional<SlurmSettings> to_load_;
  std::shared_ptr<const Inputs> inputs_;
  /// The activation for which `inputs_` was loaded.
  int inputs_generation_ = 0;
  /// Until the store has been read, a sweep would free the jobs that learned weights hold.
  bool learner_ready_ = false;
  Time due_ = Time::max();
  Time last_sweep_;
  Seconds last_cost_{0};
  /// A submission is seen before its job exists, so the queue is swept until this time.
  Time dirty_until_;
  bool refused_ = false;
  std::shared_ptr<const Report> report_;

  Learner learner_;
  std::atomic<int> generation_ = 0;
  std::atomic<time_t> conf_read_at_ = 0;

  // Guarded by the job lock.
  std::unique_ptr<Keeper> keeper_;
  int current_ = -1;

  // The sweeper's own.
  std::shared_ptr<const Inputs> applied_;
  /// When the last plan wants the next one, and when a sweep is due for no reason.
  Time planned_ = Time::max();
  Time routine_;
  std::uint64_t sweeps_ = 0;
  Seconds sweep_time_{0};
  PrivateStatus front_;
  Time front_made_;

  // The courier's own.
  Courier courier_;
  StatusLog log_;
  std::shared_ptr<const Report> written_;
};

}  // namespace iogate::ctld
