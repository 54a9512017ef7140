#include "monitor/slowdown/usual_speeds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

namespace iogate::slowdown {
namespace {

/// No two measurements of one speed agree better than this.
constexpr double kLeastVariance = 0.03 * 0.03;
/// Until its samples say otherwise, the streams of one kind are taken to differ by 30%.
constexpr double kAssumedVariance = 0.3 * 0.3;
/// How far the shortfall may have moved since the last comparison, if no step can tell.
constexpr double kUnwatchedVariance = 0.5 * 0.5;
/// Steps that begin while the shortfall changes may take this part of the change for their own.
constexpr double kErrorOfChange = 1.0 / 3;
/// A kind's variance is that of about so many of its latest samples.
constexpr double kVarianceMemory = 200;
/// A sample counts towards its kind as the slowdown to this negative power.
constexpr double kDistrust = 4;
/// A step that changes its own speed has a new usual one after a few samples.
constexpr double kStepGain = 0.4;

struct Weighted {
  double value = 0;
  double weight = 0;
};

/// Of two middle values it is the lower, since it takes a majority to show a slowdown.
double median(std::vector<Weighted> values) {
  std::ranges::sort(values, {}, &Weighted::value);
  double rest = 0;
  for (const Weighted& one : values) rest += one.weight / 2;
  for (const Weighted& one : values) {
    rest -= one.weight;
    if (rest <= 0) return one.value;
  }
  return values.back().value;
}

}  // namespace

// A step's own past is exact even where every job has a speed of its own, but its errors add up
// from one generation of jobs to the next. Its kind has the opposite virtues. So the kinds correct
// the steps, as far as their variance allows.
double UsualSpeeds::compare(std::span<const Sample> samples) {
  const Estimate own = by_own_past(samples).value_or(Estimate{shortfall_, kUnwatchedVariance});
  drift_ = std::min(drift_ + std::pow(kErrorOfChange * (own.shortfall - shortfall_), 2), 1.0);
  shortfall_ = own.shortfall;
  if (const std::optional<Estimate> kinds = by_kind(samples)) {
    const double miss = kinds->shortfall - own.shortfall;
    const double doubt = unwatched_part(samples) * miss * miss;
    const double variance = drift_ + own.variance + doubt + kinds->variance;
    shortfall_ += miss * (drift_ + own.variance + doubt) / variance;
    for (auto& [step, speed] : steps_) speed += miss * drift_ / variance;
    drift_ = drift_ * (1 - drift_ / variance) + doubt * (1 - doubt / variance);
  }
  ++comparisons_;
  for (const Sample& sample : samples) learn(sample);
  return shortfall_;
}

std::optional<UsualSpeeds::Estimate> UsualSpeeds::by_own_past(
    std::span<const Sample> samples) const {
  std::vector<Weighted> shortfalls;
  for (const Sample& sample : samples) {
    if (const auto usual = steps_.find(sample.step); usual != steps_.end())
      shortfalls.push_back({usual->second - sample.speed, sample.stream_seconds});
  }
  if (shortfalls.empty()) return std::nullopt;
  const double middle = median(shortfalls);
  // One or two steps may have changed their own speeds, and nothing would show it.
  double scatter = kAssumedVariance;
  for (const Weighted& one : shortfalls) scatter += std::min(std::pow(one.value - middle, 2), 1.0);
  return Estimate{middle, kLeastVariance + scatter / std::pow(shortfalls.size(), 2)};
}

std::optional<UsualSpeeds::Estimate> UsualSpeeds::by_kind(std::span<const Sample> samples) const {
  std::unordered_map<CostKey, std::vector<double>> speeds;
  for (const Sample& sample : samples) {
    if (kinds_.contains(sample.kind)) speeds[sample.kind].push_back(sample.speed);
  }
  if (speeds.empty()) return std::nullopt;
  double sum = 0;
  double precision = 0;
  for (const auto& [key, own] : speeds) {
    const Kind& kind = kinds_.at(key);
    const auto count = static_cast<double>(own.size());
    double mean = 0;
    for (const double speed : own) mean += speed / count;
    double variance = 0;
    for (const double speed : own) variance += std::pow(speed - mean, 2) / count;
    // Jobs that differ come in runs, as the tasks of an array do, so many say little more than few.
    const double error = kLeastVariance + std::max(variance, kind.variance) /
                                              std::sqrt(std::clamp(kind.samples, 1.0, count));
    sum += (kind.mean - mean) / error;
    precision += 1 / error;
  }
  return Estimate{sum / precision, 1 / precision};
}

/// The part of the samples that is of new steps, and fell in a time when no known step had a stream
/// open. A checkpoint that ends just before a wave of others says nothing about that wave.
double UsualSpeeds::unwatched_part(std::span<const Sample> samples) const {
  double all = 0;
  double of_new = 0;
  double none_open = 1;
  for (const Sample& sample : samples) {
    const bool is_known = steps_.contains(sample.step);
    all += sample.stream_seconds;
    of_new += is_known ? 0 : sample.stream_seconds;
    none_open *= is_known ? 1 - sample.duty : 1;
  }
  return of_new < all ? none_open * of_new / all : 0;
}

void UsualSpeeds::learn(const Sample& sample) {
  const double calm_speed = sample.speed + shortfall_;
  double& own = steps_.try_emplace(sample.step, calm_speed).first->second;
  own = std::lerp(own, calm_speed, kStepGain);

  if (kinds_.size() >= kMostKinds && !kinds_.contains(sample.kind))
    kinds_.erase(std::ranges::min_element(kinds_, {},
                                          [](const auto& entry) { return entry.second.seen_in; }));
  Kind& kind = kinds_.try_emplace(sample.kind, Kind{calm_speed, kAssumedVariance}).first->second;
  const double miss = calm_speed - kind.mean;
  // The further a speed has been scaled up, the less it says about calm storage.
  const double weight = std::exp(-kDistrust * std::clamp(shortfall_, 0.0, 3.0));
  kind.samples += weight;
  kind.mean += miss * weight / kind.samples;
  kind.variance =
      std::lerp(kind.variance, miss * miss, weight / std::min(kind.samples + 1, kVarianceMemory));
  kind.seen_in = comparisons_;
}

void UsualSpeeds::shift(double change) {
  for (auto& [step, speed] : steps_) speed += change;
  for (auto& [key, kind] : kinds_) {
    if (kind.seen_in == comparisons_) kind.mean += change;
  }
  shortfall_ += change;
}

Json UsualSpeeds::save() const {
  const auto rounded = [](double figure) { return std::round(figure * 1000) / 1000; };
  Json saved = Json::object();
  for (const auto& [key, kind] : kinds_)
    saved.set(fmt::format("{:x}", key),
              std::vector{rounded(kind.mean), rounded(kind.variance), kind.samples});
  return saved;
}

void UsualSpeeds::restore(const Json& saved) {
  for (const auto& [name, item] : saved.members()) {
    const std::vector<Json> fields = item.items();
    if (fields.size() != 3 || kinds_.size() >= kMostKinds) continue;
    CostKey key = 0;
    std::from_chars(name.data(), name.data() + name.size(), key, 16);
    const auto field = [&](std::size_t at, double least, double most) {
      return std::clamp(fields[at].number().value_or(0), least, most);
    };
    kinds_[key] = {field(0, -100, 100), field(1, 0, 100), field(2, 1, 1e15)};
  }
}

}  // namespace iogate::slowdown
