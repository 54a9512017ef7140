#pragma once

#include <unordered_map>
#include <vector>

#include "gate/policy/file_pacer.hpp"
#include "gate/policy/kept_room.hpp"
#include "gate/policy/ledger.hpp"
#include "gate/policy/scouts.hpp"
#include "gate/policy/verdict.hpp"

namespace iogate {

// The causes that others than the rules give or look for too.
inline constexpr Cause kUnseenStreams{
    "streams", Cause::Kind::kRoom,
    "new streams {have:.3g}, room for {limit:.3g} until the next reading",
    "new streams wait for the next reading"};
inline constexpr Cause kOpenings{
    "opening", Cause::Kind::kOther,
    "jobs that read as they start: streams {have:.3g} + {need:.3g} > {limit:.3g}",
    "jobs that read as they start take turns"};
inline constexpr Cause kScouts{"scouts", Cause::Kind::kOther,
                               "the user's first {have:.0f} new jobs are being measured",
                               "the user's first new jobs are being measured"};
inline constexpr Cause kBehindEarlierJobs{"queue", Cause::Kind::kRoom,
                                          "earlier jobs go first, slots {have:.5g} of {limit:.5g}",
                                          "earlier jobs go first"};

/// Starts that a plan has promised, by FilePacer id.
using PromisedFiles = std::unordered_map<std::uint64_t, int>;

/// One job, as the rules see it.
struct Request {
  const Demand& demand;
  /// It has waited past iogate_max_wait, and this is its turn.
  bool overdue = false;
  /// When its time limit would end.
  Time until = Time::max();
  /// Slots of its SE that it must leave to an earlier job.
  double kept = 0;
  /// For planned closures, which go by the calendar.
  WallTime ends = WallTime::min();
};

/// The admission rules for one job against one ledger. It changes nothing and does not allocate.
struct Judge {
  const Config& config;
  const std::vector<Resource>& resources;
  const FilePacer& files;
  const Scouts& scouts;
  const Ledger& ledger;
  Time now;
  /// By resource. Null if the order of jobs does not matter.
  const std::vector<KeptRoom>* rooms = nullptr;
  const PromisedFiles* promised = nullptr;
  /// Lowered to the time at which a refusal ends by itself.
  Time* retry_at = nullptr;

  /// Picks among the job's replicas, if it has any. `dice` drives ReplicaChoice=random.
  Verdict choose(const Request& job, std::uint64_t dice) const;
  Verdict decide(const Request& job, ResourceId storage) const;

  const Limits& limits(ResourceId id) const { return resources[id].limits(now); }
  /// From when the resource counts as deadlocked: it is underused, and yet no job has started or
  /// ended on it. Its running jobs may be waiting for held ones. Time::max() in any other state.
  Time deadlocked_at(ResourceId id) const;
  bool is_deadlocked(ResourceId id) const { return now >= deadlocked_at(id); }
  /// A refusal for coming after other jobs.
  Verdict behind_earlier_jobs(ResourceId id) const;
};

/// The time from one overdue job's start to the next one's turn.
Seconds overdue_interval(const Config& config);

}  // namespace iogate
