#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "common/state/private_status.hpp"
#include "gate/plan/planner.hpp"
#include "gate/queue/queue_state.hpp"
#include "gate/queue/sweep_timer.hpp"

namespace iogate {

/// One walk over the queue: it reads every job, plans those that the gate can hold, and then parks
/// or releases each. It works in slices, so that no queue is too long for the scheduler's lock.
class Sweep {
 public:
  /// What a finished sweep leaves for the status.
  struct Findings {
    struct Prestage {
      JobId id;
      std::uint64_t fingerprint;
      std::vector<PrivateStatus::File> files{};
    };

    std::vector<PrivateStatus::Boost> boosts;
    /// The first held jobs of each SE that has a PrestageCommand, most urgent first.
    std::vector<Prestage> prestage;
    std::size_t parked = 0;
  };

  /// With `audits`, it also checks that each charged job still runs. `earlier` must outlive it.
  Sweep(QueueState& state, bool audits, const Findings& earlier);

  /// Works until it has finished or `deadline` has passed.
  SliceResult run(Time deadline);
  Findings take_findings() { return std::move(findings_); }

 private:
  enum class Stage { kAudit, kMeasure, kRevert, kReview, kSort, kDescribe, kPlan, kApply, kDone };
  struct Candidate {
    JobView job;
    QueueState::Entry* entry;
    /// As it was when the job was reviewed. Between two slices, the entry may get another.
    std::shared_ptr<const Demand> demand;
  };

  void step();
  void enter(Stage stage);

  void audit(JobId id);
  void take_measurements();
  void measure(const LiveJobs::Job& measured);
  void review(JobId id);
  void review_started(const JobView& job);
  void review_waiting(const JobView& job);
  void let_go(const JobView& job);
  void sort();

  Waiting describe(const Candidate& candidate);
  Obstacle obstacle_seen(const Candidate& candidate) const;

  void apply(const Candidate& candidate, const Waiting& planned);
  void hold(const Candidate& candidate, const Verdict& verdict);
  void show_place(const Candidate& candidate, const Place& place);
  void release(const Candidate& candidate, const Waiting& planned);
  int set_boost(const JobView& job, int boost);
  void note_for_prestage(const Candidate& candidate);

  QueueState& state_;
  std::vector<JobId> audited_;
  /// Null if there are no new ones.
  std::shared_ptr<const Inputs::Measurements> measurements_;
  /// By index in LiveJobs::resources.
  std::vector<ResourceId> measured_resources_;
  std::vector<JobId> unmeasured_;
  std::vector<JobId> ids_;
  std::unordered_map<JobId, const Findings::Prestage*> known_files_;
  Moment at_;
  Stage stage_ = Stage::kAudit;
  std::size_t next_ = 0;
  /// The last step asked the host for something that may take long.
  bool was_slow_ = false;

  std::vector<Candidate> candidates_;
  /// Indices into `candidates_`, in the scheduler's order.
  std::vector<std::pair<Rank, std::uint32_t>> order_;
  /// By pool: the first job that the scheduler has left waiting for nodes.
  std::unordered_map<std::uint32_t, Rank> first_for_nodes_;
  std::uint32_t narrowest_ = std::numeric_limits<std::uint32_t>::max();
  bool others_wait_ = false;
  std::uint64_t busy_cpus_ = 0;

  std::vector<Waiting> queue_;
  std::optional<Planner> planner_;
  std::vector<int> prestaged_;
  Findings findings_;
  SliceResult result_;
};

}  // namespace iogate
