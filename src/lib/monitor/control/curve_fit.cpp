#include "monitor/control/curve_fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace iogate::control {
namespace {

/// Places lie 5% apart, which is as finely as a peak can be told. They reach from 1 to 60,000
/// streams.
constexpr double kStep = 0.05;
constexpr std::size_t kPlaces = 220;
constexpr std::size_t kPerShape = kPlaces + 1;
/// No real curve is quite one of the shapes.
constexpr double kShapeError = 0.04;
/// The chance that capacity changes between two points, and that all that is known becomes wrong.
constexpr double kChange = 0.01;
constexpr double kDoubt = 0.003;
/// In places. As often as not, a peak that is lost lies within a factor of 1.8.
constexpr double kSpread = 12;

double place_of(double streams) { return std::log(streams) / kStep; }

/// A curve, as the logarithm of the factor by which each stream is slower than on idle storage.
class Shape {
 public:
  /// It levels off with `sharpness`. From `onset` times that knee on, it falls as the streams to
  /// the power -`fall`, until only the part `floor` is left.
  Shape(double sharpness, double fall, double onset, double floor = 0) {
    const auto bend = [](double x, double power) { return std::log1p(std::pow(x, power)) / power; };
    const auto at = [&](double place) {
      const double x = std::exp(place * kStep);
      const double kept = std::exp(-fall * bend(x / onset, std::max(sharpness, 6.0)));
      return bend(x, sharpness) - std::log(std::lerp(kept, 1.0, floor));
    };
    double peak = -kMiddle;
    while (at(peak + 0.5) - at(peak - 0.5) < (1 - kGainAtPeak) * kStep) peak += 0.2;
    for (std::size_t i = 0; i < table_.size(); ++i)
      table_.at(i) = at(peak + static_cast<double>(i) - kMiddle);
    if (floor == 0) return;
    steepest_ = 0;
    while (slope(steepest_ + 1) < slope(steepest_)) ++steepest_;
  }

  /// `place` counts from the peak. Past its ends, the table goes on straight.
  double slowdown(double place) const {
    const double below = std::clamp(std::floor(place + kMiddle), 0.0, 2 * kMiddle - 1);
    const auto i = static_cast<std::size_t>(below);
    return std::lerp(table_[i], table_[i + 1], place + kMiddle - below);
  }
  /// It never rises with the place: to leave a floor gains as much as to leave the cliff before it.
  /// The bound keeps a few cliffs from outvoting all other candidates.
  double gain(double place) const { return std::max(slope(std::min(place, steepest_)), -1.0); }

 private:
  static constexpr double kMiddle = 80;

  double slope(double place) const {
    return 1 - (slowdown(place + 0.5) - slowdown(place - 0.5)) / kStep;
  }

  double steepest_ = std::numeric_limits<double>::infinity();
  std::array<double, 2 * static_cast<std::size_t>(kMiddle) + 1> table_{};
};

/// The parts of the peak that are left after a steep cliff.
constexpr std::array kFloors{0.15, 0.3, 0.5};
/// These shapes come last.
constexpr std::size_t kOnlyForNodes = kFloors.size() + 1;

/// A gradual bend, a knee or a corner, and then a plateau, a slow or fast fall, or a late cliff.
/// Saved state refers to them by index.
const std::vector<Shape>& shapes() {
  static const std::vector<Shape> all = [] {
    std::vector<Shape> made;
    for (const double sharpness : {2, 5, 25}) {
      made.insert(
          made.end(),
          {{sharpness, 0, 1}, {sharpness, 0.35, 1}, {sharpness, 0.8, 1}, {sharpness, 1.5, 1.5}});
    }
    for (const double floor : kFloors) made.emplace_back(25, 8, 1.05, floor);
    // A cluster that takes its part of a plateau from other clients.
    made.emplace_back(1, 0, 1);
    return made;
  }();
  return all;
}

}  // namespace

CurveFit::CurveFit(Shapes wanted)
    : candidates_((shapes().size() - (wanted == Shapes::kUsual ? kOnlyForNodes : 0)) * kPerShape) {}

CurveFit::CurveFit(std::span<const Point> points) : CurveFit() {
  struct Seen {
    double place;
    double speed;
    double noise;
    double idle_speed;
  };
  std::vector<Seen> seen;
  double precision = 0;
  for (const Point& point : points) {
    const double noise = point.error * point.error + kShapeError * kShapeError;
    seen.push_back({place_of(point.streams), std::log(point.throughput / point.streams), noise, 0});
    precision += 1 / noise;
  }
  // So many points would take a weight below the smallest double.
  std::vector<double> log_weights(candidates_.size(), -std::numeric_limits<double>::infinity());
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    if (i % kPerShape == kPlaces) continue;
    const Shape& shape = shapes()[i / kPerShape];
    const double peak = peak_of(i);
    // Starting from the mean keeps a wild first point from setting the speed.
    Candidate fitted{1, 0, kShapeError * kShapeError};
    for (Seen& one : seen) {
      one.idle_speed = one.speed + shape.slowdown(one.place - peak);
      fitted.speed += one.idle_speed / one.noise / precision;
    }
    double log_weight = 0;
    for (const Seen& one : seen) {
      fitted = after_seeing({1, fitted.speed, fitted.variance}, one.idle_speed, one.noise);
      log_weight += std::log(fitted.weight);
    }
    candidates_[i] = fitted;
    log_weights[i] = log_weight;
  }
  best_ = std::ranges::max_element(log_weights) - log_weights.begin();
  for (std::size_t i = 0; i < candidates_.size(); ++i)
    candidates_[i].weight = std::exp(log_weights[i] - log_weights[best_]);
}

double CurveFit::peak_of(std::size_t candidate) const {
  const std::size_t place = candidate % kPerShape;
  return place < kPlaces ? static_cast<double>(place) : place_by_load_.value_or(kPlaces);
}

/// Cauchy's distribution, which leaves far places a chance. The site's load is as likely to be
/// right as all the places together.
double CurveFit::chance_of(std::size_t candidate, double centre) const {
  if (candidate % kPerShape == kPlaces) return place_by_load_ ? 1 : 0;
  const double distance = peak_of(candidate) - centre;
  return kSpread / (std::numbers::pi * (kSpread * kSpread + distance * distance));
}

/// One step of a Kalman filter. The likelihood is Student's t with five degrees of freedom, so that
/// one wild point rules nothing out.
CurveFit::Candidate CurveFit::after_seeing(const Candidate& before, double speed, double noise) {
  const double miss = speed - before.speed;
  const double variance = before.variance + noise;
  const double surprise = 1 + miss * miss / (5 * variance);
  const double gain = before.variance / variance / surprise;
  return {before.weight * std::sqrt(noise / variance) / (surprise * surprise * surprise),
          before.speed + gain * miss, before.variance * (1 - gain)};
}

void CurveFit::add(const Point& point) {
  const std::vector<Shape>& all = shapes();
  const Candidate best = candidates_[best_];
  const double best_peak = peak_of(best_);
  place_by_load_ = point.peak_by_load ? std::optional(place_of(*point.peak_by_load)) : std::nullopt;
  const double place = place_of(point.streams);
  const double speed = std::log(point.throughput / point.streams);
  const double error = std::hypot(point.error, kShapeError);
  const double any_shape = kPerShape / static_cast<double>(candidates_.size());
  double total = 0;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const double idle_speed = speed + all[i / kPerShape].slowdown(place - peak_of(i));
    const double changed = best.weight == 0 ? 0 : kChange * chance_of(i, best_peak);
    // Storage of which nothing is known is taken to have room.
    const double unknown = kDoubt * any_shape * chance_of(i, place + kSpread);
    const double same_shape = i / kPerShape == best_ / kPerShape ? 1 : any_shape;
    // It was right before, or the best curve has turned into it, or nothing before counts.
    const std::array ways{
        after_seeing(candidates_[i], idle_speed, error * error),
        after_seeing({changed * same_shape, best.speed, best.variance}, idle_speed, error * error),
        Candidate{unknown * 2 * error, idle_speed, error * error}};
    candidates_[i] = std::ranges::max(ways, {}, &Candidate::weight);
    candidates_[i].weight = ways[0].weight + ways[1].weight + ways[2].weight;
    total += candidates_[i].weight;
  }
  for (Candidate& candidate : candidates_) candidate.weight /= total;
  best_ = std::ranges::max_element(candidates_, {}, &Candidate::weight) - candidates_.begin();
}

double CurveFit::optimum(double least_gain) const {
  const std::vector<Shape>& all = shapes();
  const auto gains = [&](double place) {
    double excess = 0;
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      const double weight = candidates_[i].weight;
      if (weight > candidates_[best_].weight / 1000)
        excess += weight * (all[i / kPerShape].gain(place - peak_of(i)) - least_gain);
    }
    return excess >= 0;
  };
  double low = 0;
  double high = kPlaces - kSpread;
  if (gains(high)) return std::numeric_limits<double>::infinity();
  while (high - low > 0.2) (gains((low + high) / 2) ? low : high) = (low + high) / 2;
  return std::exp(low * kStep);
}

Json CurveFit::save() const {
  Json saved = Json::array();
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const Candidate& one = candidates_[i];
    if (one.weight > candidates_[best_].weight / 20)
      saved.push(std::vector<Json>{i, one.weight, one.speed, one.variance});
  }
  return saved;
}

void CurveFit::restore(const Json& saved) {
  for (const Json& item : saved.items()) {
    const std::vector<Json> fields = item.items();
    if (fields.size() != 4 || fields[0].count<std::size_t>() >= candidates_.size()) continue;
    const auto field = [&](std::size_t at, double most) {
      return std::clamp(fields[at].number().value_or(0), at == 2 ? -most : 0, most);
    };
    const auto index = fields[0].count<std::size_t>();
    candidates_[index] = {field(1, 1), field(2, 100), field(3, 1)};
    if (candidates_[index].weight > candidates_[best_].weight) best_ = index;
  }
}

}  // namespace iogate::control
