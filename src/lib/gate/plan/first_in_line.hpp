#pragma once

#include <unordered_map>
#include <vector>

#include "gate/policy/gate.hpp"

namespace iogate {

/// Decides, during one plan, which jobs may keep others waiting. A job may only while that brings
/// its own start nearer, so the scheduler is asked whether it could start the job at all.
class FirstInLine {
 public:
  /// Writes to `plan`. Both it and `gate` must outlive this.
  FirstInLine(const Gate& gate, ObstacleProbe probe, Time now, Plan& plan);

  /// For a job that is the first on `resource` not to fit. Returns whether room is kept for it.
  bool lacks_slots(Waiting& job, ResourceId resource, bool overdue);
  /// For a released job that waits for nodes. Returns whether its slots are kept.
  bool lacks_nodes(Waiting& job, ResourceId storage);
  /// For a job that is held for anything else.
  void is_interrupted(Waiting& job);
  /// For a released job that the scheduler has yet to try.
  void is_untried(const Waiting& job);
  /// Whether only the gate is in the job's way.
  bool could_start(Waiting& job);

  /// A boost must not lift a job over an earlier one for which the pool's nodes are being freed.
  int limit_boost(const Waiting& job, int boost) const;

 private:
  struct Pool {
    /// How many more of its jobs may be found to wait for nodes before all are taken to.
    int probes_left;
    int highest_boost = std::numeric_limits<int>::max();
  };

  Pool& pool_of(const Waiting& job);
  Obstacle ask(Waiting& job);
  const NodeWait* earlier_wait(const Waiting& job) const;
  void record(const Waiting& job, const NodeWait& wait);
  bool keeps_slots_without_nodes(const NodeWait& wait, ResourceId resource);

  const Gate& gate_;
  ObstacleProbe probe_;
  Time now_;
  Plan& plan_;
  std::unordered_map<std::uint32_t, Pool> pools_;
  /// By resource: whether an earlier job on it waits for nodes.
  std::vector<bool> has_node_waiter_;
  int blocked_jobs_ = 0;
};

}  // namespace iogate
