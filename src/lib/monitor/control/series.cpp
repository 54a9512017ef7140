#include "monitor/control/series.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace iogate::control {
namespace {

/// The scatter is that of about the last ten readings.
constexpr double kScatterGain = 0.1;
/// A swing is a departure from the mean of about the last three readings.
constexpr double kSwingGain = 0.3;
/// A monitor seldom changes its ways, and a steady cluster may show no swing for hours.
constexpr double kLagMemory = 0.999;
/// A lag that is too long only slows the budget's growth, and one that is too short floods the SE.
constexpr std::size_t kAssumedLag = 8;

double swing(double value, double& usual) {
  return change(std::exchange(usual, std::lerp(usual, value, kSwingGain)), value) / 2;
}

}  // namespace

void Scatter::add(double value) {
  const std::optional<double> last = std::exchange(last_, value);
  if (!last || *last + value == 0) return;
  // This turns the mean gap between two normal values into their standard deviation.
  const double shown = std::abs(change(*last, value)) / (2 * std::numbers::inv_sqrtpi);
  // A step is not noise.
  scatter_ = std::lerp(scatter_, std::min(shown, 3 * scatter_ + 0.02), kScatterGain);
}

Lag::Lag(std::optional<std::size_t> known) {
  // The first clear swing outweighs the assumption, but not what was learned.
  agreement_.at(std::min(known.value_or(kAssumedLag), kLongest - 1)) = known ? 1 : 0.05;
}

Lag::Past Lag::add(double slots, double reading, Time now, std::size_t least) {
  if (past_.empty()) {
    usual_slots_ = slots;
    usual_reading_ = reading;
  }
  past_.push_front({now, slots, swing(slots, usual_slots_)});
  if (past_.size() > kLongest) past_.pop_back();
  const double shown = swing(reading, usual_reading_);
  for (std::size_t delay = 0; delay < past_.size(); ++delay)
    agreement_.at(delay) = kLagMemory * agreement_.at(delay) + shown * past_[delay].swing;
  return past_[std::min(std::max(readings(), least), past_.size() - 1)];
}

std::size_t Lag::readings() const {
  return std::ranges::max_element(agreement_) - agreement_.begin();
}

}  // namespace iogate::control
