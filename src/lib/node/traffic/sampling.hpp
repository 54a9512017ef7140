#pragma once

// How often a step is sampled: as often as it needs, within its part of the node's allowance.

#include "common/util/time.hpp"

namespace iogate::traffic {

/// What decides how soon a step is sampled again.
struct SamplingState {
  Seconds age{0};
  /// The measured steps on the node.
  int steps = 1;
  Seconds report_interval{5};
  /// It has lately used storage.
  bool is_active = false;
  /// A brake is engaged, and must soon hear of any change.
  bool is_braking = false;

  /// The CPU time of a usual sample, and of all so far.
  Seconds cost{0};
  Seconds used{0};
  /// The CPU time that samples have taken beyond the whole node's allowance.
  Seconds overdraft{0};

  /// Takes in a sample.
  void charge(Seconds cpu_time, Seconds since_previous);
};

/// The time from one sample to the next.
Seconds sampling_gap(const SamplingState& state);

}  // namespace iogate::traffic
