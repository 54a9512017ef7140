#pragma once

#include <optional>

#include "common/util/time.hpp"

namespace iogate {

/// What is kept for a job that is first in line for nodes.
///
/// Such a job needs its nodes and its slots at one moment, and whichever it has first lies idle
/// until it has the other. Nobody knows how long that takes, so each is kept for about as long as
/// it would take to get it again.
class NodeWait {
 public:
  /// The job fits the budget, and its nodes are busy.
  void lacks_nodes(Time now);
  /// The job does not fit the budget.
  void lacks_slots(bool nodes_are_free, Time now);
  /// The gate holds the job for the load or for a file.
  void is_interrupted(Time now);
  /// Nodes that would have done went to a later job.
  void was_overtaken() { needs_slots_first_ = true; }

  /// Whether later jobs must leave free nodes to it.
  bool keeps_nodes() const { return keeps_nodes_; }
  bool awaits_only_slots() const { return !is_running_; }
  /// While it waits for nodes: whether later jobs must leave free slots to it. `job_time` is how
  /// long they would hold them.
  bool keeps_slots(Seconds job_time, Time now) const;

 private:
  void run_clock(Time now);
  /// Returns how long it has been stopped.
  Seconds stop_clock(Time now);
  void let_nodes_go();

  /// The time spent waiting for nodes: in all, and since they were last let go.
  Seconds waited_{0};
  Seconds waited_lately_{0};
  /// When the clock was last started or stopped.
  std::optional<Time> since_;
  bool is_running_ = false;
  bool keeps_nodes_ = false;
  /// It has had free nodes, so only the budget is in its way.
  bool needs_slots_first_ = false;
};

}  // namespace iogate
