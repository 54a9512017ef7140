#include "control/curve_fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::control {
namespace {

constexpr int kKnees = CurveFit::kKnees;
/// Neighbouring knees differ by this much in their logarithm.
constexpr double kStep = 0.05;
/// The variance of the logarithm of the speed, for a candidate that has seen one point.
constexpr double kFreshVariance = 0.05;
constexpr std::size_t kSavedCandidates = 100;

/// A curve with its knee at 1, tabulated by grid steps from the knee.
class Shape {
 public:
  struct Entry {
    /// By how much the logarithm of the speed per stream is lower than on idle storage.
    double loss = 0;
    /// The relative gain in throughput per relative gain in concurrency.
    double slope = 0;
    /// How likely storage is to be found here, if nothing else is known.
    double prior = 0;
  };

  /// It levels off with `sharpness`, and from `onset` on falls as concurrency to the power -`fall`.
  Shape(double sharpness, double fall, double onset) {
    const double bend = std::max(sharpness, 4.0);
    const auto loss = [&](int steps) {
      const double x = std::exp(steps * kStep);
      return std::log1p(std::pow(x, sharpness)) / sharpness +
             fall * std::log1p(std::pow(x / onset, bend)) / bend;
    };
    for (int steps = -kReach; steps <= kReach; ++steps) {
      // The bound keeps a few cliffs from outvoting all other candidates.
      const double slope = std::max(1 - (loss(steps + 1) - loss(steps - 1)) / (2 * kStep), -1.0);
      table_.push_back({loss(steps), slope, std::exp(-2 * loss(steps))});
      if (slope > 0.03) peak_ = steps + 1;
    }
  }

  const Entry& operator[](int steps) const { return table_[steps + kReach]; }
  int peak() const { return peak_; }

 private:
  static constexpr int kReach = 2 * kKnees;
  std::vector<Entry> table_;
  int peak_ = 0;
};

/// Saved state refers to these by index, so add to the end only.
const std::vector<Shape>& shapes() {
  static const std::vector<Shape> all = [] {
    std::vector<Shape> made;
    for (const double sharpness : {1.7, 3.5, 7.0, 18.0}) {
      made.emplace_back(sharpness, 0, 1);
      made.emplace_back(sharpness, 0.35, 1);
      made.emplace_back(sharpness, 0.8, 1);
      made.emplace_back(sharpness, 0.5, 1.7);
      made.emplace_back(sharpness, 2, 1.4);
    }
    return made;
  }();
  return all;
}

/// Where the weights go if the knee jumps: the further, the less likely.
std::array<double, kKnees> after_jump(const std::array<double, kKnees>& weights) {
  constexpr double kFade = 0.9;
  std::array<double, kKnees> spread{};
  double rising = 0;
  double falling = 0;
  for (int up = 0, down = kKnees - 1; up < kKnees; ++up, --down) {
    spread[up] += rising * (1 - kFade) / 2;
    spread[down] += falling * (1 - kFade) / 2;
    rising = kFade * rising + weights[up];
    falling = kFade * falling + weights[down];
  }
  return spread;
}

/// The numbers of a JSON array, if it holds `count` of them and none is outlandish.
std::optional<std::vector<double>> numbers(const Json& array, std::size_t count) {
  std::vector<double> values;
  for (const Json& item : array.items()) {
    const std::optional<double> value = item.number();
    if (!value || std::abs(*value) > 1e4) return std::nullopt;
    values.push_back(*value);
  }
  return values.size() == count ? std::optional(values) : std::nullopt;
}

}  // namespace

void CurveFit::Blend::add(double weight, double value, double variance) {
  weight_ += weight;
  first_ += weight * value;
  second_ += weight * (value * value + variance);
}

CurveFit::Candidate CurveFit::Blend::result() const {
  if (weight_ <= 0) return {};
  const double mean = first_ / weight_;
  return {weight_, mean, std::max(second_ / weight_ - mean * mean, 0.0)};
}

void CurveFit::add(const Point& point, const Change& change) {
  const double position = std::log(point.concurrency) / kStep;
  const double speed = std::log(point.throughput / point.concurrency);
  Change since = change;
  if (empty()) {
    rows_.resize(shapes().size());
    origin_ = static_cast<int>(position) - kKnees / 2;
    peak_ = position_ = position;
    speed_ = speed;
    since.upheaval = 1;
  }
  follow(position);
  // So far under the knee, a reading says nothing of it.
  if (position < origin_ - kKnees / 2.0) return;
  allow_for(since);
  position_ = position;
  speed_ = speed;
  weigh(point.variance);
  find_peak();
}

void CurveFit::scale(double factor) {
  constexpr double kSure = 0.9;
  const int steps = static_cast<int>(std::lround(std::log(factor) / kStep));
  origin_ += steps;
  for (Row& row : rows_) {
    const Row moved = row;
    for (int knee = 0; knee < kKnees; ++knee) {
      Blend next;
      next.add(kSure * moved[knee].weight, moved[knee].speed, moved[knee].variance);
      if (knee + steps >= 0 && knee + steps < kKnees) {
        const Candidate& stayed = moved[knee + steps];
        next.add((1 - kSure) * stayed.weight, stayed.speed, stayed.variance);
      }
      row[knee] = next.result();
    }
  }
  peak_ += steps;
  find_peak();
}

// The grid slides, so that a site of any size fits. It does not follow a lull down, which would
// forget the knee.
void CurveFit::follow(double position) {
  constexpr int kMargin = kKnees / 3;
  const auto fold = [](Candidate& kept, const Candidate& dropped) {
    Blend both;
    for (const Candidate& one : {kept, dropped}) both.add(one.weight, one.speed, one.variance);
    kept = both.result();
  };
  for (; position > origin_ + kKnees - kMargin; ++origin_) {
    for (Row& row : rows_) {
      fold(row[1], row[0]);
      std::shift_left(row.begin(), row.end(), 1);
    }
  }
  for (; std::max(position, peak_) < origin_ + kMargin; --origin_) {
    for (Row& row : rows_) {
      fold(row[kKnees - 2], row[kKnees - 1]);
      std::shift_right(row.begin(), row.end(), 1);
      row[0].weight = 0;
    }
  }
}

void CurveFit::allow_for(const Change& change) {
  // A hint outweighs all else by 3 to 1, from 2 steps under where it points to 8 steps above.
  constexpr double kHintOdds = 3;
  constexpr double kHintReach = 5;
  constexpr double kHintLift = 3;
  const auto shape_count = static_cast<double>(rows_.size());
  const double upheaval = change.upheaval / kKnees / shape_count;
  const double hinted = change.hint ? kHintOdds / (2 * kHintReach) / shape_count : 0;
  const double hint = std::log(change.hint.value_or(1)) / kStep - origin_;
  const int at = std::clamp(static_cast<int>(std::lround(position_)) - origin_, -kKnees, kKnees);
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    const Shape& shape = shapes()[index];
    Blend all;
    std::array<double, kKnees> weights{};
    for (int knee = 0; knee < kKnees; ++knee) {
      all.add(row[knee].weight, row[knee].speed, row[knee].variance);
      weights[knee] = row[knee].weight;
    }
    const Candidate usual = all.result();
    const std::array<double, kKnees> jumped = after_jump(weights);
    const double hinted_knee = std::min(hint + kHintLift - shape.peak(), kKnees - 1.0);
    const double former_knee = std::log(change.former_peak) / kStep - origin_ - shape.peak();
    for (int knee = 0; knee < kKnees; ++knee) {
      const Shape::Entry& last = shape[at - knee];
      const bool near_hint = std::abs(hinted_knee - knee) < kHintReach;
      Blend next;
      next.add(weights[knee] * (1 - change.jump), row[knee].speed, row[knee].variance);
      const bool near_former = std::abs(former_knee - knee) < kHintReach;
      const double back = near_former ? usual.weight * change.comeback / (2 * kHintReach) : 0;
      next.add(jumped[knee] * change.jump + back, usual.speed, usual.variance);
      next.add(upheaval * last.prior + (near_hint ? hinted : 0), speed_ + last.loss,
               kFreshVariance);
      row[knee] = next.result();
      row[knee].variance += change.drift;
    }
  }
}

void CurveFit::weigh(double variance) {
  // Student's t with 7 degrees of freedom, so that one wild reading rules nothing out.
  constexpr double kFreedom = 7;
  const int at = static_cast<int>(std::floor(position_)) - origin_;
  const double part = position_ - std::floor(position_);
  double total = 0;
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const Shape& shape = shapes()[index];
    for (int knee = 0; knee < kKnees; ++knee) {
      Candidate& candidate = rows_[index][knee];
      const double loss = (1 - part) * shape[at - knee].loss + part * shape[at - knee + 1].loss;
      const double miss = speed_ + loss - candidate.speed;
      const double precision = 1 / (candidate.variance + variance);
      const double trust = kFreedom / (kFreedom + miss * miss * precision);
      candidate.weight *= trust * trust * trust * trust * std::sqrt(precision);
      const double gain = trust * candidate.variance / (trust * candidate.variance + variance);
      candidate.speed += gain * miss;
      candidate.variance *= 1 - gain;
      total += candidate.weight;
    }
  }
  const double scale = 1 / total;
  for (Row& row : rows_) {
    for (Candidate& candidate : row) candidate.weight *= scale;
  }
}

double CurveFit::mean_slope(int at) const {
  double sum = 0;
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const Shape& shape = shapes()[index];
    for (int knee = 0; knee < kKnees; ++knee) {
      sum += rows_[index][knee].weight * shape[at - knee].slope;
    }
  }
  return sum;
}

// Every shape's slope falls with concurrency, so their mean crosses `flat_` once.
void CurveFit::find_peak() {
  int at = std::clamp(static_cast<int>(peak_) - origin_, 0, kKnees);
  double here = mean_slope(at);
  double above = mean_slope(at + 1);
  while (here < flat_ && at > 0) above = std::exchange(here, mean_slope(--at));
  while (above > flat_ && at < kKnees) here = std::exchange(above, mean_slope(++at + 1));
  peak_ = origin_ + at + std::clamp((here - flat_) / std::max(here - above, 1e-9), 0.0, 1.0);
}

double CurveFit::peak() const { return std::exp(peak_ * kStep); }

double CurveFit::doubt() const {
  Blend peaks;
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const int offset = shapes()[index].peak();
    for (int knee = 0; knee < kKnees; ++knee)
      peaks.add(rows_[index][knee].weight, knee + offset, 0);
  }
  return std::sqrt(peaks.result().variance) * kStep;
}

Json CurveFit::save() const {
  if (empty()) return {};
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t cell = 0; cell < rows_.size() * kKnees; ++cell) {
    ranked.emplace_back(-rows_[cell / kKnees][cell % kKnees].weight, cell);
  }
  std::nth_element(ranked.begin(), ranked.begin() + kSavedCandidates, ranked.end());
  ranked.resize(kSavedCandidates);
  Json candidates = Json::array();
  for (const auto& [rank, cell] : ranked) {
    const Candidate& one = rows_[cell / kKnees][cell % kKnees];
    candidates.push(std::vector{static_cast<double>(cell), one.weight, one.speed, one.variance});
  }
  const std::vector grid{static_cast<double>(origin_), peak_, position_, speed_};
  return Json::object({{"grid", grid}, {"candidates", candidates}});
}

void CurveFit::restore(const Json& saved) {
  const std::optional<std::vector<double>> grid = numbers(saved["grid"], 4);
  std::vector<Row> rows(shapes().size());
  double total = 0;
  for (const Json& item : saved["candidates"].items()) {
    const std::optional<std::vector<double>> one = numbers(item, 4);
    if (!one || std::min({(*one)[0], (*one)[1], (*one)[3]}) < 0) return;
    const auto cell = static_cast<std::size_t>((*one)[0]);
    if (cell >= rows.size() * kKnees) return;
    rows[cell / kKnees][cell % kKnees] = {(*one)[1], (*one)[2], (*one)[3]};
    total += (*one)[1];
  }
  if (!grid || total <= 0) return;
  rows_ = std::move(rows);
  origin_ = static_cast<int>((*grid)[0]);
  peak_ = std::clamp<double>((*grid)[1], origin_, origin_ + kKnees);
  position_ = (*grid)[2];
  speed_ = (*grid)[3];
}

}  // namespace iogate::control
