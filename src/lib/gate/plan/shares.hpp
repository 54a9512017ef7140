#pragma once

#include <vector>

#include "gate/policy/judge.hpp"

namespace iogate {

/// The VOs' parts of the budgets that have Shares=, during one plan.
class Shares {
 public:
  /// `judge` must outlive this.
  explicit Shares(const Judge& judge);

  bool any() const { return any_; }
  bool divides(ResourceId id) const { return id != kNoResource && !parts_[id].empty(); }

  /// Call for each waiting job, and then divide().
  void note_wanted(const Demand& demand);
  /// Divides each budget among the VOs that use it or want it.
  void divide();

  /// Once a VO is refused, so are its later jobs.
  Verdict check(const Demand& demand, ResourceId storage);
  void charge(const Demand& demand, ResourceId storage);
  /// A VO's share is not lent while its jobs wait for nodes: the borrower would win them each time.
  void keep(const Demand& demand, ResourceId storage, std::uint32_t tasks);
  /// The slots that keep() has set aside.
  double kept(ResourceId id) const;

 private:
  struct Part {
    bool wanted = false;
    bool exhausted = false;
    double entitled = 0;
    double used = 0;
    double kept = 0;
  };

  /// Null if the resource is not shared out.
  Part* part_of(ResourceId id, VoId vo);

  const Judge* judge_;
  /// By resource and VoId. VOs without a share of their own use entry 0.
  std::vector<std::vector<Part>> parts_;
  bool any_ = false;
};

}  // namespace iogate
