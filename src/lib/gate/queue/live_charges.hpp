#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "common/state/live_jobs.hpp"
#include "gate/policy/gate.hpp"
#include "gate/policy/siblings.hpp"
#include "gate/queue/host.hpp"

namespace iogate {

/// Makes the charges of running jobs follow what their nodes measure: up at once, and down slowly.
/// Where transfer slots or the brake guard the peaks, charges fall quickly too.
class LiveCharges {
 public:
  /// Both must outlive it.
  LiveCharges(const Config& config, Gate& gate) : config_(config), gate_(gate) {}

  bool follows(JobId id) const { return jobs_.contains(id); }
  /// `started` is what the job was charged at its start.
  void follow(const JobView& job, Time started_at, Classification started);
  /// For a job that it follows. Here each Use::storage is a ResourceId.
  void measure(const LiveJobs::Job& measured, Time taken_at);
  /// Call it after each round of measure(), and also when no round comes.
  void conclude(Time now);

  /// The jobs that have not been measured for StaleAfter.
  std::vector<JobId> unmeasured(Time now) const;
  /// Puts back the charge of the job's start, and stops following it.
  void revert(JobId id);

  const Siblings& siblings() const { return siblings_; }

 private:
  /// One job's streams on one SE.
  struct Level {
    ResourceId storage;
    /// The latest peak, less what has faded since.
    double recent = 0;
    double stream_seconds = 0;
    /// The transfer slots that it holds or waits for: now, and on average since it started.
    double slots = 0;
    double mean_slots = 0;
  };
  struct Job {
    /// With no file, and no replica but the chosen one.
    Demand started;
    Time started_at;
    Seconds time_limit;
    std::uint64_t kind;
    JobId array;
    double cpus;
    double least_weight;
    /// No rule says Brake=no.
    bool may_be_paused;
    std::vector<Level> levels{};
    std::optional<Time> measured_at{};
    Seconds observed{0};
    bool has_node_reports = false;
  };

  ResourceId charged_storage(const Job& job, ResourceId measured) const;
  void update(Job& job, Level& level, const LiveJobs::Job& measured, Seconds passed) const;
  Demand charge_for(const Job& job) const;

  const Config& config_;
  Gate& gate_;
  std::unordered_map<JobId, Job> jobs_;
  Siblings siblings_;
};

}  // namespace iogate
