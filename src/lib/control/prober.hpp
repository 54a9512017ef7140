#pragma once

#include "control/steady_period.hpp"

namespace iogate::control {

/// At the supposed peak, neither added capacity nor a wrong guess shows. So part of the time is
/// spent a little above it or, in turn, below it.
class Prober {
 public:
  struct Conditions {
    double peak = 0;
    /// The concurrency that one job adds.
    double one_job = 0;
    /// Throughput is well under the best seen, so capacity may be about to return.
    bool poor = false;
    /// Other clients would take what a probe downwards gives up.
    bool shared = false;
  };

  /// Takes each period, and returns the concurrency to aim at.
  double aim(const SteadyPeriod& period, const Conditions& conditions);

 private:
  double polls_in_cycle_ = 0;
  bool downwards_ = false;
};

}  // namespace iogate::control
