#pragma once

// What the queue engine needs of a scheduler. Slurm is one, and so are the simulator and the tests.

#include <optional>
#include <vector>

#include "gate/policy/classify.hpp"
#include "gate/policy/plan.hpp"

namespace iogate {

/// What the scheduler says of one job at one moment.
struct JobView {
  enum class Phase : std::uint8_t { kWaiting, kRunning, kSucceeded, kEnded };
  /// Why a waiting job waits.
  enum class Wait : std::uint8_t {
    /// The scheduler has not tried it since it was submitted or released.
    kUntried,
    kNodes,
    /// For a reason of the scheduler's own, which the gate leaves as it is.
    kOther,
    /// Held, and hidden from the scheduler, so that it costs a pass nothing.
    kParked,
    /// Held, but shown to the scheduler, so that nodes are kept for it.
    kKept,
  };

  JobId id = 0;
  /// The id under which it was submitted. An array's tasks get new ones as they start.
  JobId first_id = 0;
  /// Changes whenever Host::weigh() would give another result for the same CPUs and costs. It is
  /// 0 for a job that surely has no weight and no file.
  std::uint64_t fingerprint = 0;
  Rank rank{};
  /// When it became eligible or, once it has started, when it did. Rounded down to a second.
  std::optional<WallTime> since{};
  Seconds time_limit = Seconds::max();
  /// For a job that only backfill can start: the time since backfill last ran.
  std::optional<Seconds> since_backfill{};
  std::uint32_t cpus = 1;
  /// The tasks of an array that could start now.
  std::uint32_t tasks = 1;
  /// Those that its own limit on running tasks keeps back.
  std::uint32_t later_tasks = 0;
  /// Jobs that compete for the same nodes have the same pool.
  std::uint32_t pool = 0;
  int boost = 0;
  /// Of a job that has ended by itself with a failure.
  int exit_code = 0;
  Phase phase = Phase::kWaiting;
  Wait wait = Wait::kUntried;
  /// It has no hold, dependency or begin time to wait for.
  bool is_eligible = true;
  /// The scheduler may drop the text of a parked job's reason.
  bool shows_reason = true;
  /// It has an advance reservation.
  bool is_reserved = false;
  /// An admin has set its priority.
  bool is_pinned = false;
  /// It has an expected start. Slurm's backfill clears that.
  bool shows_start = false;

  bool is_held() const { return wait == Wait::kParked || wait == Wait::kKept; }
};

/// How soon the engine wants its next sweep.
enum class Urgency {
  /// A job may be waiting for it in order to start.
  kSoon,
  /// A limit has changed, or something that the scheduler told the last sweep may have.
  kNews,
  /// Jobs are being submitted or changed. That happens in floods, so they share their sweeps.
  kLazy,
};

/// Calls come only from within a call to the engine. A sweep works in slices, so the calls that
/// change a job must check that it still waits, and otherwise do nothing.
class Host {
 public:
  virtual ~Host() = default;

  virtual Time now() const = 0;
  virtual WallTime wall() const = 0;
  virtual std::uint32_t cluster_cpus() const = 0;
  virtual void request_sweep(Urgency urgency) = 0;

  /// The waiting jobs, and any others. The first call must list all that have started.
  virtual std::vector<JobId> list_jobs() = 0;
  /// Empty if the job is gone.
  virtual std::optional<JobView> review(JobId id) = 0;
  /// What a waiting job would cost, or what a started one was charged.
  virtual Classification weigh(JobId id) = 0;
  virtual Obstacle probe(JobId id) = 0;

  /// Shows the reason. `wait` is kParked or kKept.
  virtual void hold(JobId id, JobView::Wait wait, const Verdict& verdict, const Demand& demand) = 0;
  /// For a job that is held. Empty withdraws the estimate.
  virtual void expect_start(JobId /*id*/, std::optional<WallTime> /*time*/) {}
  /// Makes the job kUntried.
  virtual void release(JobId id) = 0;
  /// Returns the boost that the job has now. The scheduler need not allow one.
  virtual int set_boost(JobId id, int boost) = 0;

  /// Whether the first job, if it started, could take nodes that are being kept for the second.
  virtual bool competes(JobId /*job*/, JobId /*first*/) { return true; }

  // For a host that has limits of its own on where a job runs:
  /// A refusal if the job would find no place.
  virtual Verdict check_placement(JobId /*id*/, const Demand& /*demand*/) { return {}; }
  virtual void note_running(JobId /*id*/, const Demand& /*demand*/) {}
  virtual void note_ended(JobId /*id*/) {}
};

}  // namespace iogate
