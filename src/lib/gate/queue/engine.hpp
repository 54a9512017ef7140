#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/state/status.hpp"
#include "gate/queue/answer.hpp"
#include "gate/queue/sweep.hpp"

namespace iogate {

struct Decision {
  Answer answer = Answer::kStart;
  Verdict verdict{};
  /// Null if the job has no weight or file. It lasts until the next call to the engine.
  const Demand* demand = nullptr;
};

/// Decides who is next, under one configuration. Sweeps show the scheduler the jobs that may start
/// and hide the others; admit() is the enforcement, whatever is done to a job between sweeps.
///
/// It has no clock, thread or file of its own. Const members may run side by side.
class Engine {
 public:
  /// `config` and `host` must outlive it. `mode` replaces the configuration's own. The host should
  /// sweep at once, because no job is admitted until the running ones have been counted.
  Engine(const Config& config, Mode mode, Host& host, std::uint64_t seed);

  /// Call it with each new reading or order, and once a poll interval without, as both run out.
  void update(std::shared_ptr<const Inputs> inputs);
  /// Begins a sweep or carries one on, for about SweepTimer::kSlice.
  SliceResult sweep();

  /// What a job that is being submitted would be told now.
  Verdict forecast(const Demand& demand, std::optional<Seconds> time_limit = {}) const;
  Place place_of(JobId id) const;
  /// Why a waiting job is held or, in observe mode, would be. `demand` is for one that no sweep has
  /// judged.
  Verdict verdict_on(const JobView& job, const Demand& demand) const;
  /// For how long the gate has held a job that is about to start.
  Seconds held_for(const JobView& job) const;
  /// For a job that has just been made, before the scheduler has ranked it.
  Decision admit_new(const JobView& job);
  /// The last word before a start.
  Decision admit(const JobView& job);
  /// Whether a job must leave the free nodes to an earlier one that admit() has just refused. A
  /// scheduler whose pass ends at such a job need not ask.
  bool must_yield(const JobView& job);
  /// If not, no job must yield.
  bool keeps_nodes() const { return !keeping_nodes_.empty(); }
  /// Whether the job may go past the host's limits on placement too.
  bool is_deadlocked(const JobView& job, const Demand& demand) const;

  /// `job` still waits, but has its own id if it is an array's task. `demand` is for the CPUs that
  /// it gets. Returns its SE.
  ResourceId start(const JobView& job, const Demand& demand, std::string_view account = "");
  /// Call it for every job that ends, is cancelled or is requeued.
  void end(const JobView& job);

  bool enforces() const { return state_.enforces(); }
  Usage usage(ResourceId id) const { return state_.usage(id, state_.host.now()); }
  const Gate& gate() const { return state_.gate; }
  /// Host::weigh() must pass these to the classifier. Null if nothing has been measured.
  const Costs* costs() const { return state_.inputs.costs().get(); }
  /// Whether the job's charge follows what its nodes report.
  bool is_measured(JobId id) const { return state_.live_charges.follows(id); }
  /// As of the last sweep.
  std::size_t parked_jobs() const { return findings_.parked; }
  /// Empty until the first sweep has finished.
  std::optional<Status> status(bool shows_vos) const;
  PrivateStatus private_status() const;

 private:
  /// All that verdicts depend on beside the jobs and the clock.
  struct Conditions {
    std::vector<Limits> limits;
    std::optional<WallTime> released_at;

    bool operator==(const Conditions&) const = default;
  };

  Conditions conditions() const;
  /// An array's entry stays with the tasks that remain.
  JobId queued_as(const JobView& job) const {
    return state_.entries.contains(job.id) ? job.id : job.first_id;
  }
  Decision ask(const JobView& job);
  Verdict judge(const JobView& job, const QueueState::Entry& entry) const;
  bool is_idle() const { return state_.entries.empty() && !state_.gate.has_running_jobs(); }

  QueueState state_;
  std::optional<Sweep> sweep_;
  Sweep::Findings findings_;
  bool has_swept_ = false;
  Conditions swept_under_;
  Seconds sweep_cost_{0};
  Time next_audit_ = Time::min();

  /// By resource: the first job that was refused for room since the last sweep. Later jobs have
  /// tickets that took no account of it.
  std::unordered_map<ResourceId, Rank> refused_for_room_;
  /// A refusal has used up some of the scheduler's pass, or ended it. So may those that the
  /// host gave before this engine was made.
  bool wants_pass_ = true;
  /// The jobs whose last answer was kKeepNodes.
  std::unordered_map<JobId, Rank> keeping_nodes_;
};

/// The refusal while the running jobs are not yet counted.
Verdict still_counting();

}  // namespace iogate
