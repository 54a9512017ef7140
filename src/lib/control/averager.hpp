#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "control/lag.hpp"

namespace iogate::control {

/// The mean of a noisy figure.
struct Estimate {
  double mean = 0;
  /// Relative to the square of the mean.
  double variance = 0;
};

/// Averages one figure over a period of polls, and learns how noisy it is.
class Averager {
 public:
  void add(double value);
  /// Returns the period's mean, if it had a value, and starts the next period.
  std::optional<Estimate> take();

  /// The relative standard deviation of one value; 0 while the period has none.
  double noise() const { return count_ > 0 ? noise_ : 0; }
  /// Whether the mean differs from that of the last period by more than noise explains.
  bool moved() const;

 private:
  Estimate estimate() const { return {sum_ / count_, noise_ * noise_ / count_}; }

  double sum_ = 0;
  int count_ = 0;
  double noise_ = 0.05;
  std::optional<double> last_value_;
  std::optional<Estimate> last_period_;
};

/// Follows one of the gate's counters.
class Counter {
 public:
  /// The rise since the last total; 0 for the first, and when a restart has reset the counter.
  std::uint64_t rise_to(std::uint64_t total) {
    return total - std::min(total, std::exchange(last_, total).value_or(total));
  }

 private:
  std::optional<std::uint64_t> last_;
};

/// The load that the latest readings show beyond doubt, so that noise alone closes no gate. A
/// steady reading passes unchanged, and so does a sudden step.
class SureLoad {
 public:
  /// `noise` is the relative standard deviation of a reading.
  double add(double load, double noise);

 private:
  Recent readings_;
  /// The readings since the last step, as far as they count.
  std::size_t count_ = 0;
};

}  // namespace iogate::control
