#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "policy/boost_turns.hpp"
#include "policy/gate.hpp"

#include "plugin/ctld/courier.hpp"
#include "plugin/ctld/node_slots.hpp"

namespace iogate::ctld {

struct Roles {
  bool burst_buffer = false;
  bool select = false;

  bool gates() const { return burst_buffer || select; }
};

/// Applies the policy to Slurm's jobs under one configuration. The controller's job lock guards it:
/// const members need the read lock, and the others the write lock.
class Keeper {
 public:
  struct SweepResult {
    /// Whether Slurm's queue changed, so that a scheduling pass is worth while.
    bool changed = false;
    Time next = Time::max();
  };

  /// Counts the running jobs.
  Keeper(const Inputs& inputs, Roles roles);

  const Site& site() const { return *inputs_.site; }
  /// Whether any job needs sweeping.
  bool is_idle() const { return pending_.empty() && running_.empty(); }

  /// Takes newer readings and overrides for the same site.
  void update(const Inputs& inputs);
  /// Whether a reading, an order or the lack of a reading has changed any limit since the sweep.
  bool has_news();
  /// Parks the jobs that must wait and frees those that may start.
  SweepResult sweep();
  Status status() const;
  PrivateStatus front() const;

  /// Why a job that is being submitted could not start now, if so.
  std::optional<std::string> forecast(const Classification& job) const;
  /// The enforcement: the last word before a start. Returns the reason for a refusal.
  std::optional<std::string> refusal(job_record_t* job);
  /// For a job that refusal() has just passed.
  int place(job_record_t* job, bitstr_t* nodes, bool run_now, const StockTest& stock);
  /// These return whether the queue should be swept soon.
  bool began(job_record_t* job);
  bool ended(job_record_t* job);

  bool is_crowded() { return nodes_ && nodes_->expire(steady_now()); }
  bool enforces() const { return roles_.gates() && site().config.settings.mode == Mode::kEnforce; }

 private:
  /// A pending job. Times are seconds since this keeper was made, which keeps the entry small.
  struct Entry {
    /// For the leader of a heterogeneous job, that of all the components.
    Demand demand;
    std::uint64_t fingerprint = 0;
    /// The ticket while `quota` lasts; otherwise the verdict that squeue shows.
    Verdict verdict;
    std::uint32_t quota = 0;
    std::uint32_t changed_at = 0;
    std::uint32_t excused_until = 0;
    std::uint32_t sweep = 0;
    std::uint32_t cpus = 0;
  };
  struct Candidate {
    job_record_t* job;
    Entry* entry;
    /// Slurm's order: higher first, then the lower `number`.
    std::uint64_t rank;
    std::uint64_t number;
  };
  /// All that verdicts depend on beside the jobs and the clock.
  struct Rules {
    std::vector<Limits> limits;
    std::optional<WallTime> released_at;

    bool operator==(const Rules&) const = default;
  };
  /// The job of the latest refusal() call, which is the one that starts if any does.
  struct Asked {
    const job_record_t* job = nullptr;
    JobId id = 0;
    Verdict verdict;
  };

  bool is_active() const { return roles_.gates() && site().config.settings.mode != Mode::kOff; }
  std::uint32_t uptime(Time now) const { return static_cast<std::uint32_t>((now - made_).count()); }
  void restore(job_record_t* job);
  void apply_overrides();
  /// Null for a job that has no weight or file.
  Entry* entry_for(job_record_t* job);
  bool is_released_by_admin(const job_record_t* job) const;
  Verdict judge(job_record_t* job);
  std::string reason_for(job_record_t* job, const Verdict& verdict) const;
  bool finish(JobId id, const job_record_t* job);

  // keeper_sweep.cpp
  Rules rules();
  void reap();
  std::vector<Candidate> gather(SweepResult& result);
  bool is_ours_to_park(const job_record_t* job) const;
  Standing standing_of(const Candidate& candidate, Time now) const;
  void hold(const Candidate& candidate, const Verdict& verdict, Time now, SweepResult& result);
  void release(const Candidate& candidate, const Waiting& planned, Time now, SweepResult& result);
  void note_for_prestage(const Candidate& candidate, std::vector<int>& counts);

  // keeper_report.cpp
  ResourceStatus status_of(ResourceId id, Time now) const;
  std::string note_on(ResourceId id, const Inputs::Reading* reading, Time now) const;
  const Overrides::Entry* override_of(ResourceId id) const;

  Inputs inputs_;
  Roles roles_;
  Time made_ = steady_now();
  Gate gate_;
  std::optional<NodeSlots> nodes_;
  BoostTurns turns_;
  bool others_wait_ = false;
  std::unordered_map<JobId, Entry> pending_;
  /// The running jobs that are charged, and their SEs.
  std::unordered_map<JobId, ResourceId> running_;
  Asked asked_;
  const job_record_t* last_begun_ = nullptr;
  std::uint32_t sweeps_ = 0;
  Rules swept_under_;
  std::vector<JobId> prestage_jobs_;
  std::vector<PrivateStatus::Boost> boosts_;
};

/// A moment of Slurm's calendar on the steady clock. Slurm rounds down to seconds, so this rounds
/// up: no wait is ever taken to be longer than it was.
inline Time steady_from(time_t moment, Time now, WallTime wall) {
  return std::min(now, now - (wall - from_unix(static_cast<double>(moment) + 1)));
}

}  // namespace iogate::ctld
