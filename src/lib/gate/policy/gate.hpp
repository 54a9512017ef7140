#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "common/state/inputs.hpp"
#include "common/state/usage.hpp"
#include "gate/policy/judge.hpp"
#include "gate/policy/plan.hpp"
#include "gate/policy/unseen_streams.hpp"

namespace iogate {

enum class Outcome { kSucceeded, kStorageFailed, kOther };

/// The charges, limits and latest plan under one configuration, which must outlive it.
///
/// A Planner says which waiting jobs to show to the scheduler. admit() is the check at the moment
/// of a start, and start() charges it at once.
class Gate {
 public:
  struct VoCounters {
    std::uint64_t started = 0;
    Seconds waited{0};
  };
  struct Start {
    JobId id = 0;
    /// From admit(). If it is a refusal, the start counts as one that would be held.
    Verdict verdict{};
    Seconds waited{0};
    Seconds time_limit = Seconds::max();
  };

  explicit Gate(const Config& config, std::uint64_t seed = 0);

  /// Gives `applied` new inputs, and enforces them. Returns whether they are other ones than
  /// before.
  bool update(AppliedInputs& applied, std::shared_ptr<const Inputs> inputs, WallTime wall);
  void observe(ResourceId id, const Room& room, Time taken_at);
  void set_override(ResourceId id, const Override& order);

  /// Puts a finished plan in force.
  void adopt(Plan plan, Time now);
  const Plan& plan() const { return plan_; }
  /// Until the next plan, no job starts on the resource without a ticket.
  void keep_room(ResourceId id) { plan_.rooms.at(id).is_kept = true; }
  /// Keeps the plan's first jobs up to date with a start. `id` is the job's id in the queue.
  void note_start(JobId id, const Rank& rank, std::uint32_t pool);

  /// `ticket` is the job's verdict from the last plan, if that released it. A job without one
  /// does not get ahead of those that wait. `ends` is when its time limit would end.
  Verdict admit(const Demand& demand, const Verdict* ticket, Time now,
                WallTime ends = WallTime::min()) const;
  /// Returns the job's SE.
  ResourceId start(const Start& job, const Demand& demand, Time now);
  /// Counts a job that started before this gate existed.
  void restore(JobId id, const Demand& demand, Time started_at,
               Seconds time_limit = Seconds::max());
  /// Gives a running job the claims and weight of `demand`, whether it has a charge or not. That
  /// paces nothing.
  void recharge(JobId id, const Demand& demand, Time started_at, Seconds time_limit);
  /// Ignores a job that is not running. `measured` are the streams that it had open, if that is
  /// known.
  void finish(JobId id, Outcome outcome, Time now,
              const std::optional<std::vector<Claim>>& measured = {});
  /// A job's Opening ends after its usual length, or when it is seen to be over.
  void end_opening(JobId id);
  void end_openings(Time now);
  Time next_opening_end() const {
    return opening_ends_.empty() ? Time::max() : opening_ends_.begin()->first;
  }

  /// The limit in words, if the refusal is for one on a user or an account.
  std::string limit_behind(const Verdict& refusal, const Demand& demand, Time now) const;

  Judge judge(Time now) const { return {*config_, resources_, files_, scouts_, ledger_, now}; }
  Scouts& scouts() { return scouts_; }
  /// Changes with each start, and drives ReplicaChoice=random.
  std::uint64_t dice() const { return mix(seed_, starts_); }

  /// What a running job is charged; null for any other job.
  const Demand* charge_of(JobId id) const;
  std::vector<JobId> running_jobs() const;
  bool has_running_jobs() const { return !running_.empty(); }
  std::vector<Holding> holdings(ResourceId id) const;
  /// About the longest that an IO-bound job has lately run on the resource; 0 before one has ended.
  Seconds job_time(ResourceId id) const { return activity_.at(id).job_time; }
  /// The same for their mean.
  Seconds mean_job_time(ResourceId id) const { return activity_.at(id).mean_job_time; }

  const Resource& resource(ResourceId id) const { return resources_.at(id); }
  const Account& account(ResourceId id) const { return ledger_.accounts.at(id); }
  const VoCounters& counters(ResourceId id, VoId vo) const { return activity_.at(id).vos.at(vo); }
  Usage usage(ResourceId id, Time now) const;
  std::size_t file_records() const { return files_.size(); }

 private:
  struct Running {
    Demand demand;
    Time started_at;
    /// The FilePacer ids that count this job.
    std::vector<std::uint64_t> files;
    /// Empty unless it is in its Opening.
    std::optional<Time> opening_ends{};
    /// The resources on which its start needs no more counting.
    std::vector<ResourceId> counted_on{};
  };
  /// What a plan needs no copy of, by resource.
  struct Activity {
    Usage counters;
    std::vector<VoCounters> vos;
    std::unordered_map<JobId, Holding> holdings;
    Seconds job_time{0};
    Seconds mean_job_time{0};
    UnseenStreams unseen;
  };

  void forget_seen_streams(ResourceId id, Time taken_at);
  /// Without readings nothing would ever be seen, so nothing is noted.
  bool counts_streams(ResourceId id, Time now) const;
  void charge(JobId id, Posting posting, Demand demand, Time at, Seconds time_limit);
  /// A job that is found to be IO-bound only as it runs counts as started then.
  void count_starts(Running& job);
  void add_holdings(JobId id, const Demand& demand, Time until);

  const Config* config_;
  std::uint64_t seed_;
  std::vector<Resource> resources_;
  FilePacer files_;
  Scouts scouts_;
  Ledger ledger_;
  Plan plan_;
  std::vector<Activity> activity_;
  std::unordered_map<JobId, Running> running_;
  std::set<std::pair<Time, JobId>> opening_ends_;
  std::uint64_t starts_ = 0;
};

/// When a time limit that begins `from` ends.
template <typename Moment>
Moment limit_end(Moment from, Seconds time_limit) {
  return time_limit == Seconds::max() ? Moment::max() : from + time_limit;
}

}  // namespace iogate
