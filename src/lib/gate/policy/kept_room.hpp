#pragma once

#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// Slots that an IO-bound job holds until its time limit at the latest.
struct Holding {
  double slots = 0;
  Time until = Time::max();
};

/// The room that one resource keeps for the first job in line, which does not fit yet. A later job
/// may use it only if that cannot delay the first.
struct KeptRoom {
  bool is_kept = false;
  /// By the running jobs' time limits, the first job has its slots at this time.
  Time needed_at = Time::min();
  /// Slots that the first job leaves unused, in whatever order the running jobs end.
  double spare = 0;

  bool is_back_in_time(Time until) const { return until < needed_at; }
  bool bars(double slots, Time until) const {
    return is_kept && !is_back_in_time(until) && slots > spare;
  }
};

/// For a first job that starts once `missing` slots of `holdings` are free, or all of them are.
KeptRoom keep_room(std::vector<Holding> holdings, double missing);

}  // namespace iogate
