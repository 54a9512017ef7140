#pragma once

#include <optional>

#include "common/util/time.hpp"

namespace iogate::traffic {

/// What decides how soon a step is sampled again.
struct SamplingState {
  Seconds age{0};
  /// The CPU time of one sample.
  Seconds cost{0};
  /// The measured steps on the node.
  int steps = 1;
  /// That of the job service, if there is one.
  std::optional<Seconds> report_interval;
  /// What the brake wants, while one is engaged.
  std::optional<Seconds> braking_gap{};
  /// The CPU time that samples have taken beyond the node's share.
  Seconds overdraft{0};
  Seconds latest_cost{0};

  /// Takes in a sample.
  void charge(Seconds cpu_time, Seconds since_previous);
};

/// The usual time from one sample to the next. Reports take a sample of their own if they must.
Seconds sampling_gap(const SamplingState& state);
/// The time under which not even a report may take a sample: one step's samples alone would use up
/// the node's allowance.
Seconds shortest_gap(const SamplingState& state);

}  // namespace iogate::traffic
