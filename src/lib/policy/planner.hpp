#pragma once

#include <span>
#include <vector>

#include "policy/judge.hpp"

namespace iogate {

/// How a waiting job stands with the scheduler.
enum class Standing : std::uint8_t {
  /// Only the gate keeps it from starting, as far as anyone knows.
  kReady,
  /// Held now, and could not start when it was last released. Others may pass it while it does
  /// not fit.
  kExcused,
  /// Released, but still waiting for nodes. It keeps no budget from others.
  kStalled,
  /// Waiting for a licence, a limit or the like. It is judged, but counts for nothing.
  kPassive,
};

struct Waiting {
  JobId id = 0;
  const Demand* demand = nullptr;
  Time since;
  /// The tasks of an array that could start now.
  std::uint32_t tasks = 1;
  /// Jobs that compete for the same nodes, such as a partition's, have the same lane.
  std::uint32_t lane = 0;
  Standing standing = Standing::kReady;

  // Filled in by the plan:
  Verdict verdict{};
  /// How many tasks may start before the next plan.
  std::uint32_t quota = 0;
  /// Priority to add, because the job's SE is underused.
  int boost = 0;
  /// Why the tasks past the quota may not start.
  Verdict rest{};
};

/// Walks the queue once, charging each released job to a copy of the ledger, so that the jobs it
/// releases can all start and leave in order.
class Planner {
 public:
  Planner(const Judge& real, std::uint64_t seed);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  void plan(std::span<Waiting> queue);

  /// Time::max() unless some refusal ends by itself.
  Time retry_at() const { return retry_at_; }
  /// Set for each resource on which a newcomer would get ahead of a planned job.
  const std::vector<char>& contended() const { return contended_; }

 private:
  struct Shares {
    /// By VoId; a VO without a share of its own uses entry 0.
    std::vector<double> entitled, used, kept;
    std::vector<char> exhausted;
  };

  void divide_budgets(std::span<const Waiting> queue);
  void serve_overdue(std::span<Waiting> queue);
  /// Returns whether tasks remain that could only start on a borrowed share.
  bool serve(Waiting& job, bool overdue, bool borrowing);
  Verdict check_share(const Demand& demand, ResourceId storage);
  void release(Waiting& job, const Verdict& verdict);
  void promise(const Demand& demand, ResourceId storage);
  void refuse(Waiting& job, const Verdict& verdict, bool overdue);
  void keep_share(const Waiting& job, ResourceId storage);
  int boost_for(const Waiting& job, ResourceId storage);
  VoId share_of(ResourceId resource, VoId vo) const;

  const Judge& real_;
  std::uint64_t seed_;
  Ledger draft_;
  std::vector<char> lines_;
  std::vector<char> contended_;
  PromisedFiles promised_;
  Time retry_at_ = Time::max();
  Judge judge_;
  std::vector<Shares> shares_;
  std::vector<double> boosted_;
  /// Stalled jobs, by lane and SE.
  std::unordered_map<std::uint64_t, int> stalled_;
  /// Releases that need no charge, earned by stalled jobs. They make the search for a job that
  /// can start widen geometrically.
  std::vector<double> spare_;
};

}  // namespace iogate
