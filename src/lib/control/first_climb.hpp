#pragma once

#include <algorithm>
#include <cmath>

#include "control/steady_period.hpp"

namespace iogate::control {

/// Keeps a cold start climbing until streams have plainly slowed. Jobs that start and end in step
/// make single readings swing, which the young curve could take for a peak; their means do not.
class FirstClimb {
 public:
  void add(const SteadyPeriod& period, double throughput) {
    constexpr double kMemory = 0.85;
    constexpr double kSlowed = 0.8;
    const double gain = 1 - std::pow(kMemory, period.polls);
    throughput_ += gain * (throughput - throughput_);
    streams_ += gain * (period.concurrency.mean - streams_);
    weight_ += gain * (1 - weight_);
    if (streams_ <= 0 || weight_ < 0.5) return;
    top_speed_ = std::max(top_speed_, throughput_ / streams_);
    if (throughput_ / streams_ < kSlowed * top_speed_) end();
  }
  void end() { over_ = true; }
  /// The fewest streams to aim at.
  double least_aim() const { return over_ || weight_ <= 0 ? 0 : 1.3 * streams_ / weight_; }

 private:
  // Fading sums, and the sum of their weights.
  double throughput_ = 0;
  double streams_ = 0;
  double weight_ = 0;
  double top_speed_ = 0;
  bool over_ = false;
};

}  // namespace iogate::control
