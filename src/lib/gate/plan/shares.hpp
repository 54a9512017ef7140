#pragma once

#include <vector>

#include "gate/policy/judge.hpp"

namespace iogate {

/// Where a job stands with its user's share. Jobs are planned in this order.
enum class Standing : std::uint8_t {
  /// All that its user wants fits the share, or its resources are not contended.
  kLight,
  /// Its user runs nothing, and may start one job of any width.
  kFirstJob,
  kWithinShare,
  kBorrower,
};

/// The users' parts of the contended budgets, during one plan.
class Shares {
 public:
  /// `judge` has the plan's own ledger. It must outlive this.
  explicit Shares(const Judge& judge);

  /// Call for each waiting job, and then divide() for each resource.
  void note_wanted(const Demand& demand, std::uint32_t tasks);
  /// Divides the budget among the users who hold it or want it, if they want more than it has.
  Levels divide(ResourceId id);
  bool any() const { return any_; }

  /// Refuses a job that lacks that standing, and then its user's later jobs too.
  Verdict check(const Demand& demand, ResourceId storage, Standing standing);

  /// A VO's share is not lent while its jobs wait for nodes: the borrower would win them each time.
  bool keeps(ResourceId id) const;
  void keep(const Demand& demand, ResourceId storage, std::uint32_t tasks);
  /// The slots that keep() has set aside since the last call.
  double take_kept(ResourceId id) { return std::exchange(resources_[id].kept, 0); }

 private:
  struct Part {
    Party party{};
    /// Held and waited for.
    double wanted = 0;
    double kept = 0;
    /// The best standing that its further jobs can have.
    Standing best = Standing::kLight;
  };
  struct Contest {
    FlatMap<Part> parts;
    /// By VoId: how many parties there are. Empty if the resource is not divided.
    std::vector<int> parties;
    double kept = 0;
  };

  /// Null if the resource is not divided.
  Part* part_of(ResourceId id, const Demand& demand);
  double slots_to_divide(ResourceId id) const;

  const Judge* judge_;
  std::vector<Contest> resources_;
  bool any_ = false;
};

}  // namespace iogate
