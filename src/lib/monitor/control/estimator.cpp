#include "monitor/control/estimator.hpp"

#include <algorithm>
#include <cmath>

#include "common/state/room.hpp"

namespace iogate::control {
namespace {

/// Readings are averaged until their mean is as exact as the shapes are, or for at most so many.
constexpr double kWantedError = 0.04;
constexpr int kMostReadings = 16;
/// A change of so many standard errors is not noise.
constexpr double kSignificant = 3;
/// Points at one level say nothing of the curve's slope. Without a bound, hours of them would
/// outweigh the few that do.
constexpr int kMostRepeats = 4;
/// As in BBR, an eighth of the time goes to probing. The first point of a probe is on its way
/// there.
constexpr int kCycle = 16;
constexpr int kProbePoints = 2;
/// Streams that are so many times slower than they have been may be far past the knee. One dip
/// serves for all optima within the same factor.
constexpr double kFar = 1.5;
/// The first half of a dip's points are on its way there. A throughput that trails the streams
/// would make them look like a peak, so they are not fitted.
constexpr int kDipPoints = 4;

double distance(const CurveFit::Point& from, const CurveFit::Point& to) {
  return std::hypot(change(from.streams, to.streams), change(from.throughput, to.throughput));
}

/// The least change that sets a point of this error apart from a level.
double least_step(double error) {
  return (kSignificant + 0.5) * std::hypot(error, kWantedError / 2);
}

}  // namespace

void Estimator::add(const Reading& reading, bool is_wanted) {
  streams_scatter_.add(reading.streams);
  throughput_scatter_.add(reading.throughput);
  if (reading.load > 0) peak_scatter_.add(reading.streams / reading.load);
  sum_ = {sum_.streams + reading.streams, sum_.throughput + reading.throughput,
          sum_.load + reading.load};
  if (++count_ < 2) return;
  const double scatter = std::hypot(streams_scatter_.get(), throughput_scatter_.get());
  Point mean{sum_.streams / count_, sum_.throughput / count_, scatter / std::sqrt(count_)};
  if (sum_.load > 0) mean.peak_by_load = sum_.streams / sum_.load;
  const bool has_moved =
      distance(last_, mean) >= kSignificant * mean.error || has_other_capacity(last_, mean);
  if (mean.error > kWantedError && count_ < kMostReadings && !has_moved) return;
  if (dip_points_ <= kDipPoints / 2) take(mean, is_wanted);
  if (dip_points_ > 0) {
    --dip_points_;
  } else if (reading.may_dip) {
    plan_dip(mean);
  }
  last_ = mean;
  sum_ = {};
  count_ = 0;
}

/// Where streams come and go, the load swings with them. Their ratio then shows a change of
/// capacity long before either does.
bool Estimator::has_other_capacity(const Point& before, const Point& point) const {
  const double by_load = change(before.peak_by_load.value_or(0), point.peak_by_load.value_or(0));
  return std::abs(by_load) > 2 * least_step(peak_scatter_.get() / std::sqrt(count_));
}

bool Estimator::is_probing() const { return phase_ >= kCycle - kProbePoints; }

void Estimator::take(const Point& point, bool is_wanted) {
  const bool is_probe = is_probing();
  if (is_wanted || is_probe) phase_ = (phase_ + 1) % kCycle;
  if (is_probe || distance(level_, point) > least_step(point.error) ||
      has_other_capacity(level_, point)) {
    level_ = point;
    repeats_ = 0;
  }
  ++repeats_;
  const double gain = 1.0 / std::min(repeats_, kMostReadings);
  level_.streams = std::lerp(level_.streams, point.streams, gain);
  level_.throughput = std::lerp(level_.throughput, point.throughput, gain);
  if (point.streams == 0 || point.throughput == 0 || repeats_ > kMostRepeats) return;
  Point fitted = point;
  // Throughput is an average over time, and so trails streams that have just moved.
  fitted.error = std::hypot(point.error, change(last_.streams, point.streams) / count_);
  fit_.add(fitted);
  optimum_ = fit_.optimum(least_gain_);
}

void Estimator::plan_dip(const Point& point) {
  if (point.streams < 1) return;
  const double speed = point.throughput / point.streams;
  fastest_ = std::max(fastest_, speed);
  const bool has_settled =
      repeats_ > 1 && kOverfull * point.streams > optimum_ && point.streams < kOverfull * optimum_;
  const bool is_new = optimum_ > kFar * dipped_from_ || kFar * optimum_ < dipped_from_;
  if (!has_settled || !is_new || fastest_ < kFar * speed) return;
  dipped_from_ = optimum_;
  dip_points_ = kDipPoints;
}

void Estimator::restore(const Json& saved) {
  fit_.restore(saved);
  optimum_ = fit_.optimum(least_gain_);
}

}  // namespace iogate::control
