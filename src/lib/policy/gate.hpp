#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "policy/planner.hpp"

namespace iogate {

enum class Outcome { kSucceeded, kStorageFailed, kOther };

/// The admission policy for one configuration, which must outlive it.
///
/// plan() says which waiting jobs to show to the scheduler. admit() is the check at the moment of
/// a start, and start() charges it at once.
class Gate {
 public:
  struct VoTally {
    int held = 0;
    std::uint64_t started = 0;
    Seconds waited{0};
  };
  struct Tally {
    Usage counters;
    std::array<int, kCauseCount> held{};
    std::vector<VoTally> vos;
  };

  explicit Gate(const Config& config, std::uint64_t seed = 0);

  void observe(ResourceId id, const Signal& signal, Time taken_at);
  void set_override(ResourceId id, const Override& order);

  /// Fills in the verdicts of `queue`, which is in priority order and holds only jobs that
  /// can_be_held(). Returns when to plan again if nothing else happens, or Time::max().
  Time plan(std::span<Waiting> queue, Time now);
  /// Counts a job that is held outside the plan, until the next plan.
  void count_held(const Demand& demand, const Verdict& verdict, std::uint32_t tasks);

  /// `ticket` is the job's verdict from the last plan, if that released it. A job without one
  /// does not get ahead of those that wait.
  Verdict admit(const Demand& demand, const Verdict* ticket, Time now) const;
  /// `verdict` is admit()'s. If it is a refusal, the start counts as one that would be held.
  /// Returns the job's SE.
  ResourceId start(JobId id, const Demand& demand, const Verdict& verdict, Seconds waited,
                   Time now);
  /// Counts a job that started before this gate existed.
  void restore(JobId id, const Demand& demand, Time started_at);
  /// Ignores a job that is not running.
  void finish(JobId id, Outcome outcome, Time now);

  const Resource& resource(ResourceId id) const { return resources_.at(id); }
  const Account& account(ResourceId id) const { return ledger_.accounts.at(id); }
  const Tally& tally(ResourceId id) const { return tallies_.at(id); }
  Usage usage(ResourceId id, Time now) const;
  std::size_t file_records() const { return files_.size(); }

 private:
  struct Running {
    Demand demand;
    /// The FilePacer ids that count this job.
    std::vector<std::uint64_t> files;
  };

  Judge judge(Time now) const { return {*config_, resources_, files_, ledger_, now}; }
  void charge(JobId id, Posting posting, const Demand& demand, ResourceId storage, Time at);

  const Config* config_;
  std::uint64_t seed_;
  std::vector<Resource> resources_;
  FilePacer files_;
  Ledger ledger_;
  std::vector<char> contended_;
  std::vector<Tally> tallies_;
  std::unordered_map<JobId, Running> running_;
  std::uint64_t starts_ = 0;
};

}  // namespace iogate
