#pragma once

#include <vector>

#include "common/state/runs.hpp"
#include "gate/queue/engine.hpp"
#include "tools/sim/admission.hpp"

namespace iogate::sim {

/// What the modelled scheduler knows of a job beyond its description.
struct JobState {
  /// Of a held job.
  const Cause* cause = nullptr;
  int boost = 0;
  Seconds started{0};
  JobView::Phase phase = JobView::Phase::kWaiting;
  JobView::Wait wait = JobView::Wait::kUntried;
};

/// Joins a queue engine to one modelled cluster, as the plugin joins one to slurmctld.
class ClusterHost final : private Host {
 public:
  /// `jobs` has an entry for each of the scenario's jobs. Both must outlive this. Without
  /// tags, the jobs of one VO are one class.
  ClusterHost(const Scenario& scenario, std::vector<JobState>& jobs, std::uint64_t seed,
              bool has_tags);

  std::vector<Offer> offer(const Admission::Pass& pass, Seconds now);
  Answer ask(JobId id);
  void left_waiting(const Admission::Pass& pass);
  void started(JobId id, Seconds now);
  void ended(JobId id, Seconds now);
  void update(std::shared_ptr<const Inputs> inputs, Seconds now);

  /// What the gate tells the monitor of a job that has started.
  Run run_of(JobId id) const;
  Usage usage(ResourceId id) const { return engine_.usage(id); }
  const Gate& gate() const { return engine_.gate(); }

 private:
  Time now() const override { return Time(now_); }
  WallTime wall() const override { return WallTime(now_); }
  std::uint32_t cluster_cpus() const override { return scenario_.cluster.cores; }
  void request_sweep(Urgency urgency) override { timer_.request(urgency, now()); }
  std::vector<JobId> list_jobs() override { return listed_; }
  std::optional<JobView> review(JobId id) override { return view_of(id); }
  Classification weigh(JobId id) override;
  Obstacle probe(JobId id) override;
  void hold(JobId id, JobView::Wait wait, const Verdict& verdict, const Demand& demand) override;
  void release(JobId id) override;
  int set_boost(JobId id, int boost) override { return states_[id].boost = boost; }

  JobView view_of(JobId id) const;
  Classification classify(JobId id) const;
  void sweep(const Admission::Pass& pass);
  bool is_deep_enough(const Admission::Pass& pass) const;

  const Scenario& scenario_;
  std::vector<JobState>& states_;
  bool has_tags_;
  /// For jobs without tags.
  Config measuring_;
  Classifier classifier_{measuring_};
  /// By index into Workload::vos.
  std::vector<VoId> vos_;
  Seconds now_{0};
  int idle_cores_ = 0;
  /// A sweep sees only so many of each user's gated jobs, or a run would take quadratic time.
  std::size_t depth_ = 0;
  /// Those jobs, the last of each user who has more, and all that the sweep sees.
  std::vector<JobId> gated_, cut_after_, listed_;
  /// The lowest id that no pass has seen in the queue.
  JobId next_new_ = 0;
  SweepTimer timer_;
  Engine engine_;
};

}  // namespace iogate::sim
