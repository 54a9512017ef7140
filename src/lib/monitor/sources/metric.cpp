#include "monitor/sources/metric.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "common/util/text.hpp"
#include "monitor/sources/source.hpp"

namespace iogate {
namespace {

/// No load, count of streams or throughput of one server is so high, or rises so often in a row.
constexpr double kHighestGauge = 5e11;
constexpr int kMostRises = 12;

}  // namespace

std::vector<double> Metric::values(std::string_view page, Time written, Seconds max_age) {
  const std::vector<Series> found = selector_.select(page);
  const std::vector<Series> divisors = selector_.select_divisors(page);
  std::vector<Series> all = found;
  all.insert(all.end(), divisors.begin(), divisors.end());
  follow(all, written, max_age);

  std::map<std::string_view, std::optional<double>> by_labels;
  for (const Series& series : divisors) by_labels[series.labels] = tracks_[series.id].value;
  std::vector<double> values;
  for (const Series& series : found) {
    if (selector_.divides() && !by_labels.contains(series.labels))
      throw Error("no series after the '/' has the labels of {}", printable(series.id));
    const std::optional<double> value = tracks_[series.id].value;
    const std::optional<double> divisor = selector_.divides() ? by_labels[series.labels] : 1;
    // Without a request there is no latency.
    if (value && divisor) values.push_back(*divisor > 0 ? *value / *divisor : 0);
  }
  if (found.empty()) return {0};
  if (values.empty()) throw FirstSample();
  return values;
}

void Metric::follow(const std::vector<Series>& found, Time written, Seconds max_age) {
  std::map<std::string, Track> known = std::exchange(tracks_, {});
  warning_.clear();
  std::exception_ptr problem;
  for (const Series& series : found) {
    const auto old = known.find(series.id);
    Track& track = tracks_[series.id] =
        old != known.end() ? old->second : Track{Rate(rate_window_)};
    if (!series.is_counter && !series.is_marked) watch_gauge(series, track);
    track.value.reset();
    // After a restart every counter needs its new base, so one failure does not end the loop.
    try {
      const Time taken = series.time ? track.freshness.require(*series.time, max_age) : written;
      track.value = series.is_counter ? track.rate.update(series.value, taken) : series.value;
    } catch (const FirstSample&) {
      if (known.empty() && !problem) problem = std::current_exception();
    } catch (const Error&) {
      problem = std::current_exception();
    }
  }
  if (problem) std::rethrow_exception(problem);
}

void Metric::watch_gauge(const Series& series, Track& track) {
  const double before = track.value.value_or(series.value);
  track.has_fallen = track.has_fallen || series.value < before;
  if (series.value > before) track.rises = std::min(track.rises + 1, kMostRises);
  const std::string_view name = trim(std::string_view(series.id).substr(0, series.id.find('{')));
  const bool is_suspect =
      name.ends_with("_total") || series.value > kHighestGauge || track.rises == kMostRises;
  if (track.has_fallen || !is_suspect) return;
  warning_ = fmt::format(
      "{0} is read as a gauge but looks like a counter; write rate({0}), or else value({0})",
      printable(name));
}

}  // namespace iogate
