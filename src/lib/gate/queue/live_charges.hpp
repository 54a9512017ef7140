#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "common/state/live_jobs.hpp"
#include "gate/policy/gate.hpp"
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
  /// For a job that it follows. Here each Use::resource is a ResourceId.
  void measure(const LiveJobs::Job& measured, Time taken_at);
  /// The jobs that have not been measured for StaleAfter.
  std::vector<JobId> unmeasured(Time now) const;
  /// Puts back the charge of the job's start, and stops following it.
  void revert(JobId id);

  /// The streams of a job at its latest measurement. Empty if its nodes have not reported.
  std::optional<std::vector<Claim>> streams_of(JobId id) const;

 private:
  /// One job's streams on one resource.
  struct Level {
    ResourceId resource;
    /// The latest peak, less what has faded since.
    double recent = 0;
    double latest = 0;
    /// The transfer slots that it holds or waits for: now, and on average since it started.
    double slots = 0;
    double mean_slots = 0;
  };
  struct Job {
    /// With no file, and no replica but the chosen one.
    Demand started;
    Time started_at;
    Seconds time_limit;

    double cpus;
    double least_weight;
    /// No rule says Brake=no.
    bool may_be_paused;
    std::vector<Level> levels{};
    std::optional<Time> measured_at{};

    bool has_node_reports = false;
  };

  void update(Job& job, Level& level, const LiveJobs::Job& measured, Seconds passed) const;
  /// Whether the nodes can see all that a job does there.
  bool is_seen(ResourceId id) const;
  Demand charge_for(const Job& job) const;

  const Config& config_;
  Gate& gate_;
  std::unordered_map<JobId, Job> jobs_;
};

}  // namespace iogate
