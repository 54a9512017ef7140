#include "control/averager.hpp"

#include <algorithm>
#include <cmath>

namespace iogate::control {
namespace {

double relative_gap(double one, double other) {
  return one + other > 0 ? 2 * std::abs(one - other) / (one + other) : 0;
}

}  // namespace

void Averager::add(double value) {
  // The mean gap between two draws of a normal distribution, in standard deviations.
  constexpr double kMeanGap = 1.128;
  constexpr double kGain = 0.05;
  if (last_value_ && value + *last_value_ > 0) {
    // A real step is cut short, so that it is not taken for noise.
    const double gap = std::min(relative_gap(value, *last_value_) / kMeanGap, 3 * noise_ + 0.03);
    noise_ += kGain * (gap - noise_);
  }
  last_value_ = value;
  sum_ += value;
  ++count_;
}

std::optional<Estimate> Averager::take() {
  if (count_ == 0) return std::nullopt;
  last_period_ = estimate();
  sum_ = 0;
  count_ = 0;
  return last_period_;
}

bool Averager::moved() const {
  constexpr double kLeastMove = 0.05;
  constexpr double kDeviations = 2.5;
  if (count_ == 0 || !last_period_) return count_ > 0;
  const Estimate now = estimate();
  return relative_gap(now.mean, last_period_->mean) >
         kLeastMove + kDeviations * std::sqrt(now.variance + last_period_->variance);
}

double SureLoad::add(double load, double noise) {
  constexpr std::size_t kMostReadings = 12;
  constexpr double kDeviations = 3;
  if (count_ > 0) {
    const double before = readings_.mean(0, count_ - 1);
    if (std::abs(load - before) > kDeviations * noise * before) count_ = 0;
  }
  readings_.push(load);
  count_ = std::min(count_ + 1, kMostReadings);
  // Summing the offsets from the newest reading keeps a steady one exact.
  const auto count = static_cast<double>(count_);
  double sum = 0;
  double squares = 0;
  for (std::size_t polls = 0; polls < count_; ++polls) {
    const double offset = readings_.ago(polls) - load;
    sum += offset;
    squares += offset * offset;
  }
  const double error = std::sqrt(std::max(squares - sum * sum / count, 0.0)) / count;
  return std::max(load + sum / count - kDeviations * error, 0.0);
}

}  // namespace iogate::control
