#include "control/lag.hpp"

#include <algorithm>
#include <cmath>

namespace iogate::control {
namespace {

constexpr double kMeanGain = 0.15;
constexpr double kMemory = 0.999;
constexpr double kLeastCorrelation = 0.5;
/// Swings whose squares sum to less than this are too small to tell anything.
constexpr double kLeastEvidence = 0.02;

}  // namespace

void Recent::push(double value) {
  if (empty_) values_.fill(value);
  empty_ = false;
  newest_ = (newest_ + kLength - 1) % kLength;
  values_[newest_] = value;
}

double Recent::ago(std::size_t polls) const {
  return values_[(newest_ + std::min(polls, kLength - 1)) % kLength];
}

double Recent::mean(std::size_t first, std::size_t last) const {
  double sum = 0;
  for (std::size_t polls = first; polls <= last; ++polls) sum += ago(polls);
  return sum / static_cast<double>(last - first + 1);
}

double LagFinder::Swing::of(double value) {
  const double usual = mean.value_or(value);
  mean = usual + kMeanGain * (value - usual);
  return value + usual > 1e-9 ? (value - usual) / (value + usual) : 0;
}

void LagFinder::add(double slots, double reading) {
  slots_.push(slots_swing_.of(slots));
  const double swing = reading_swing_.of(reading);
  reading_squares_ = kMemory * reading_squares_ + swing * swing;
  double best = kLeastCorrelation;
  for (std::size_t delay = 0; delay < Recent::kLength; ++delay) {
    const double then = slots_.ago(delay);
    products_[delay] = kMemory * products_[delay] + then * swing;
    slots_squares_[delay] = kMemory * slots_squares_[delay] + then * then;
    const double correlation =
        products_[delay] /
        std::sqrt((slots_squares_[delay] + kLeastEvidence) * (reading_squares_ + kLeastEvidence));
    if (correlation <= best) continue;
    best = correlation;
    polls_ = delay;
  }
}

}  // namespace iogate::control
