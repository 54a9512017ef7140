#pragma once

// Keeps a cost for each user's class and for each array, and lends costs to jobs that have none of
// their own. It has no file, thread or clock, so the simulator uses it too.

#include <memory>
#include <unordered_map>

#include "monitor/costs/witnesses.hpp"

namespace iogate {

class CostEstimator {
 public:
  /// Beyond this many classes, the users with the most lose their oldest.
  static constexpr std::size_t kMostClasses = 10'000;

  /// Call it whenever a run has changed. Returns whether it has ended and is kept as evidence.
  bool observe(const RunRecord& record, const Config& config, WallTime now);
  /// The same object for as long as no cost has changed.
  std::shared_ptr<const Costs> costs(const Config& config, WallTime now);
  /// Has the next costs() work out everything again, as for a new configuration.
  void reconsider();
  /// Whether the run has had its opening, and neither its kind nor it has read much after that.
  bool is_done_reading(const RunRecord& record) const;

 private:
  struct Group {
    Witnesses witnesses;
    /// Empty for an array.
    std::optional<UserClass> kind;
    /// For an array, that of its class.
    CostKey class_key = 0;
    WallTime used_at{};
    bool is_changed = true;
    std::optional<Cost> cost{};
    /// A cost that rests on too few runs is soon withdrawn, but still speaks for its family.
    bool is_published = false;
  };

  /// Returns whether its cost has changed.
  bool revise(Group& group, const Config& config, WallTime now);
  bool undercuts_its_class(const Group& array, const Config& config) const;
  void make_room();
  void lend(const Config& config, Costs& costs) const;

  std::unordered_map<CostKey, Group> groups_;
  std::shared_ptr<const Costs> costs_;
};

}  // namespace iogate
