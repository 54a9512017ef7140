#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/tune/tune.hpp"

namespace iogate::tune {
namespace {

using Peak = CurveEstimate::Peak;
using report::Point;
using report::shown;

constexpr int kResamples = 100;
/// The peak has to show in so many of them.
constexpr std::size_t kLeastAgreeing = 70;
constexpr std::size_t kLeastForMedian = 5;
/// Throughput trails concurrency, so a reading after a larger step than this is left out.
constexpr double kLargestStep = 1.5;
// As multiples of the load or the slots at the optimum:
constexpr double kLow = 0.6;
constexpr double kHigh = 1.25;
constexpr double kFallback = 0.75;

using Field = std::optional<double> Point::*;

std::vector<Point> settled_points(const std::vector<Point>& points, Field concurrency) {
  std::vector<Point> settled;
  std::optional<double> before;
  for (const Point& point : points) {
    const double now = (point.*concurrency).value_or(0);
    const auto [less, more] = std::minmax({now, before.value_or(now)});
    if (now >= 0.01 && point.throughput && more <= kLargestStep * less + 1)
      settled.push_back(point);
    before = point.*concurrency;
  }
  return settled;
}

/// Over the points for which `figure` gives a value.
template <typename Figure>
std::optional<double> median_of(const std::vector<Point>& points, Figure figure) {
  std::vector<double> values;
  for (const Point& point : points) {
    if (const std::optional<double> value = figure(point)) values.push_back(*value);
  }
  if (values.size() < kLeastForMedian) return std::nullopt;
  return range_of(std::move(values)).median;
}

/// Finds what the load figure and the slots are when the concurrency is near `target`.
void calibrate(Suggestion& out, const std::vector<Point>& all, const std::vector<Point>& settled,
               Field concurrency, double target) {
  std::vector<Point> near = settled;
  const auto distance = [&](const Point& point) {
    return std::abs(std::log(*(point.*concurrency) / target));
  };
  const auto kept = near.begin() + std::min(std::ssize(near), std::ssize(near) / 20 + 20);
  std::nth_element(near.begin(), kept, near.end(), [&](const Point& left, const Point& right) {
    return distance(left) < distance(right);
  });
  near.erase(kept, near.end());
  out.load_at_optimum = median_of(near, [&](const Point& point) {
    return point.load > 0 ? std::optional(*point.load * target / *(point.*concurrency))
                          : std::nullopt;
  });
  if (!out.by_streams) return;
  const auto idle_streams = [](const Point& point) {
    return point.slots_used == 0 ? point.streams : std::nullopt;
  };
  // If other clients alone can fill the storage, they were probably untagged jobs.
  out.outside = std::min(median_of(all, idle_streams).value_or(0), target / 2);
  const std::optional<double> per_slot = median_of(near, [&](const Point& point) {
    const bool ours = point.slots_used > 0 && point.streams > out.outside;
    return ours ? std::optional((*point.streams - out.outside) / *point.slots_used) : std::nullopt;
  });
  out.concurrency_per_slot = per_slot.value_or(1);
  if (per_slot) return;
  out.outside = 0;
  out.notes.emplace_back(
      "No tagged jobs ran while the storage was this busy, so one slot is taken to be one stream.");
}

std::string doubt_about(const Suggestion& out) {
  const CurveEstimate& curve = out.curve;
  if (curve.peak == Peak::kTooFewReadings) {
    return fmt::format(
        "Only {} readings have both throughput and open streams or running tagged jobs, which is "
        "too few to draw the storage's curve.",
        out.readings);
  }
  const char* unit = out.by_streams ? "open streams" : "slots in use";
  const std::string best = shown(curve.best_throughput, report::Unit::kRate);
  const std::string least = shown(curve.points.front().streams);
  const std::string most = shown(curve.points.back().streams);
  if (curve.points.back().streams < kLargestStep * curve.points.front().streams) {
    return fmt::format("The storage nearly always had about {} {}, which shows no curve.", most,
                       unit);
  }
  if (curve.peak == Peak::kAboveRange) {
    return fmt::format(
        "The storage was never pushed past its peak: throughput rose to {} with {} {}, the most "
        "that it had for any length of time.",
        best, most, unit);
  }
  if (curve.peak == Peak::kBelowRange) {
    return fmt::format(
        "The storage was always at or past its peak: throughput was highest, at {}, with {} {}, "
        "the fewest that it had for any length of time.",
        best, least, unit);
  }
  if (out.variants.size() >= kLeastAgreeing) return "";
  return fmt::format("Throughput may peak near {} {}, but that rests on too little of the history.",
                     shown(curve.optimum), unit);
}

/// Three digits, and never an exponent or 0.
std::string setting(double value) { return shown(std::clamp(value, 0.01, 1e6)); }

void write_lines(Suggestion& out, double slots, bool only_storage) {
  out.parameters = "iogate_mode=enforce";
  out.storage_line = "StorageName=" + out.storage;
  if (!out.conclusive()) {
    out.storage_line += " Controller=auto";
    if (!out.curve.points.empty()) out.storage_line += " InitialSlots=" + setting(slots);
    return;
  }
  out.slots = slots;
  if (!out.load_at_optimum) {
    // Without a load figure, a fixed budget would always be in fallback.
    out.storage_line +=
        fmt::format(" Controller=auto InitialSlots={} Slots={} FallbackSlots={}", setting(slots),
                    setting(kHigh * slots), setting(kFallback * slots));
    return;
  }
  out.storage_line +=
      fmt::format(" Slots={} FallbackSlots={}", setting(slots), setting(kFallback * slots));
  const std::string low = setting(kLow * *out.load_at_optimum);
  const std::string high = setting(kHigh * *out.load_at_optimum);
  if (only_storage) {
    out.parameters += fmt::format(",iogate_low={},iogate_high={}", low, high);
  } else {
    out.storage_line += fmt::format(" Low={} High={}", low, high);
  }
}

}  // namespace

Range Suggestion::range(double CurveEstimate::*figure) const {
  std::vector<double> values;
  for (const CurveEstimate& variant : variants) values.push_back(variant.*figure);
  const Range spread = range_of(std::move(values));
  const double own = curve.*figure;
  return {std::min(spread.low, own), own, std::max(spread.high, own)};
}

Suggestion suggest(const report::Track& history, bool only_storage, std::uint64_t seed) {
  // The name goes into a line that an admin pastes, so it must not bring keys of its own.
  const std::string name = printable(history.name);
  if (name != history.name || name.find_first_of(" =#\"'\\") != std::string::npos) {
    throw Error("'{}' in the history is not the name of an SE", name);
  }
  Suggestion out{name};
  out.by_streams = std::any_of(history.points.begin(), history.points.end(),
                               [](const Point& point) { return point.streams > 0; });
  const Field concurrency = out.by_streams ? &Point::streams : &Point::slots_used;
  const std::vector<Point> settled = settled_points(history.points, concurrency);
  std::vector<Reading> readings;
  for (const Point& point : settled) readings.push_back({*(point.*concurrency), *point.throughput});
  out.readings = readings.size();
  out.curve = estimate_curve(readings);
  sim::Random random(seed);
  for (int i = 0; i < kResamples && out.curve.peak == Peak::kFound; ++i) {
    CurveEstimate variant = resample_curve(readings, random);
    if (variant.peak == Peak::kFound) out.variants.push_back(std::move(variant));
  }
  out.doubt = doubt_about(out);
  const double target = out.curve.optimum;
  if (target > 0) calibrate(out, history.points, settled, concurrency, target);
  write_lines(out, std::max((target - out.outside) / out.concurrency_per_slot, 1.0), only_storage);
  return out;
}

}  // namespace iogate::tune
