#pragma once

#include <algorithm>
#include <cstdint>

namespace iogate {

/// What the gate has let onto one resource, and what waits for it.
struct Usage {
  /// The budget in force.
  double slots = 0;
  double slots_used = 0;
  int running = 0;
  /// Jobs held for any cause; in observe mode, those that would be.
  int held = 0;
  /// Of those, the jobs that a larger budget would let start.
  int held_for_budget = 0;
  /// Counters of IO-bound jobs. They return to 0 when slurmctld restarts.
  std::uint64_t started = 0;
  std::uint64_t completed = 0;
  /// Ended with one of the site's storage failure codes.
  std::uint64_t failed = 0;
  /// Starts that observe mode let through and enforce mode would have held.
  std::uint64_t would_hold = 0;
  /// Starts of any job after which the next one on the same file has to wait for the even pace.
  std::uint64_t file_paced = 0;
  /// Whether any job waits for nodes.
  bool cluster_is_full = false;
  /// The running jobs that are IO-bound.
  int io_running = 0;

  /// The slots of one of them.
  double mean_cost() const { return io_running > 0 ? slots_used / io_running : 1; }
  /// The streams that they are taken to have open.
  double streams() const { return std::max<double>(slots_used, io_running); }
};

}  // namespace iogate
