#include "gate/policy/node_wait.hpp"

#include <algorithm>

namespace iogate {
namespace {

/// Slots that are lent come back within one job time. After a wait of two, that adds at most half.
constexpr double kKeptJobTimes = 2;
/// An overload shows for at least one poll, and this is two at the default interval.
constexpr Seconds kShortestInterruption{10};
/// Past this an overload is not short, and the nodes are better used by CPU-bound jobs.
constexpr Seconds kLongestInterruption{300};

}  // namespace

void NodeWait::lacks_nodes(Time now) {
  needs_slots_first_ = false;
  run_clock(now);
}

void NodeWait::lacks_slots(bool nodes_are_free, Time now) {
  if (!nodes_are_free && !needs_slots_first_) return run_clock(now);
  if (stop_clock(now) < waited_ && keeps_nodes_) return;
  needs_slots_first_ = true;
  let_nodes_go();
}

void NodeWait::is_interrupted(Time now) {
  const Seconds lasted = stop_clock(now);
  if (lasted >= std::clamp(waited_, kShortestInterruption, kLongestInterruption)) let_nodes_go();
}

bool NodeWait::keeps_slots(Seconds job_time, Time now) const {
  return waited_lately_ + (now - since_.value_or(now)) < kKeptJobTimes * job_time;
}

void NodeWait::run_clock(Time now) {
  if (!is_running_) since_ = now;
  is_running_ = keeps_nodes_ = true;
}

Seconds NodeWait::stop_clock(Time now) {
  if (is_running_) {
    waited_ += now - *since_;
    waited_lately_ += now - *since_;
  }
  if (is_running_ || !since_) since_ = now;
  is_running_ = false;
  return now - *since_;
}

void NodeWait::let_nodes_go() {
  keeps_nodes_ = false;
  waited_lately_ = {};
}

}  // namespace iogate
