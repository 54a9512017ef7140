#include "control/steady_period.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::control {
namespace {

/// Until the lag is found, it is taken to be this many polls.
constexpr std::size_t kAssumedLag = 9;
/// Throughput is taken to trail the other figures by no more polls than this.
constexpr std::size_t kMostExtraLag = 8;
/// A period is long enough when its means have this relative error.
constexpr double kPrecision = 0.02;
constexpr double kShortestPeriod = 4;
constexpr double kLongestPeriod = 16;

LagFinder restored_lag(const Json& saved) {
  const std::optional<double> polls = saved.number();
  if (!polls || *polls < 0 || *polls >= Recent::kLength) return LagFinder();
  return LagFinder(static_cast<std::size_t>(*polls));
}

}  // namespace

void PeriodSplitter::add(const Observation& seen, const Usage& usage, bool past_knee) {
  ++open_.polls;
  open_.wanted = open_.wanted || usage.held_for_budget > 0;
  count_ends(usage);
  recent_slots_.push(usage.slots_used);
  const std::optional<double> level = seen.streams ? seen.streams : seen.load;
  if (level) level_lag_.add(usage.slots_used, *level);
  if (seen.throughput && !past_knee) throughput_lag_.add(usage.slots_used, *seen.throughput);
  const std::size_t lag = (level ? level_lag_ : throughput_lag_).polls().value_or(kAssumedLag);
  open_.lag = static_cast<double>(lag);
  slots_.add(recent_slots_.ago(lag));
  if (seen.load) load_.add(*seen.load);
  if (seen.streams) {
    streams_.add(*seen.streams);
    recent_streams_.push(*seen.streams);
  }
  if (seen.throughput) add_throughput(seen, *seen.throughput);
}

void PeriodSplitter::count_ends(const Usage& usage) {
  constexpr double kGain = 0.05;
  const std::uint64_t fresh = ended_.rise_to(usage.completed + usage.failed);
  const double part = std::min(static_cast<double>(fresh) / std::max(usage.running, 1), 1.0);
  turnover_ += kGain * (part - turnover_);
}

PeriodSplitter::Window PeriodSplitter::throughput_window(bool has_level) const {
  const std::optional<std::size_t> level = has_level ? level_lag_.polls() : std::nullopt;
  const std::optional<std::size_t> middle = throughput_lag_.polls();
  std::size_t first = level.value_or(0);
  if (!middle) return {first, first + kMostExtraLag};
  if (!has_level) first = *middle / 2;
  const std::size_t late = level ? std::clamp(*middle, first, first + kMostExtraLag) : *middle;
  return {first, 2 * late - first + 1};
}

void PeriodSplitter::add_throughput(const Observation& seen, double throughput) {
  constexpr double kRising = 1.1;
  /// Streams are noisier than slots, and rise without them when the monitor starts with the jobs.
  constexpr double kSurge = 1.4;
  throughput_.add(throughput);
  ++throughput_polls_;
  const auto [first, last] = throughput_window(seen.streams || seen.load);
  const std::size_t span = last - first;
  const double newest = recent_slots_.mean(first, first + span / 4);
  const double older = recent_slots_.mean(first + span / 2 + 1, last);
  // The streams are as late as the window's start already.
  const Recent& source = seen.streams ? recent_streams_ : recent_slots_;
  const std::size_t from = seen.streams ? 0 : first;
  double concurrency = source.mean(from, from + span);
  // On the way up, too high a figure only slows the climb for a moment. Too low a one would
  // overstate the speed of idle storage, and every later reading would look congested.
  const double latest = source.mean(from, from + span / 4);
  if (latest > kSurge * concurrency) {
    concurrency = std::max(latest, source.ago(from));
  } else if (newest > kRising * recent_slots_.mean(first, last)) {
    concurrency = std::max(concurrency, latest);
  }
  open_.concurrency.mean += concurrency;
  raw_concurrency_.add(source.ago(from));
  open_.idle = open_.idle && recent_slots_.mean(0, last) < 0.01;
  if (unsettled_polls_ > 0) {
    --unsettled_polls_;
    open_.skew += 1;
  }
  if (newest + older <= 0) return;
  const double streams = seen.streams.value_or(0);
  const double own_part = streams > 2 * newest ? 2 * newest / streams : 1;
  // The polls of a longer window share more of their error.
  open_.skew += own_part * (newest - older) / (newest + older) * std::pow(span, 0.25);
}

bool PeriodSplitter::complete() const {
  const double noise = std::max({load_.noise(), streams_.noise(), throughput_.noise()});
  const double needed =
      std::clamp(std::pow(noise / kPrecision, 2), kShortestPeriod, kLongestPeriod);
  return open_.polls >= needed || open_.polls * turnover_ > 1 || slots_.moved() || load_.moved() ||
         streams_.moved() || throughput_.moved();
}

SteadyPeriod PeriodSplitter::take() {
  SteadyPeriod period = std::exchange(open_, {});
  const int readings = std::max(std::exchange(throughput_polls_, 0), 1);
  period.slots = slots_.take().value_or(Estimate{}).mean;
  period.load = load_.take();
  period.streams = streams_.take();
  period.throughput = throughput_.take();
  period.concurrency = {period.concurrency.mean / readings,
                        raw_concurrency_.take().value_or(Estimate{}).variance};
  period.skew /= readings;
  period.turnover = turnover_;
  return period;
}

Json PeriodSplitter::save() const {
  return Json::object({{"level", level_lag_.polls()}, {"throughput", throughput_lag_.polls()}});
}

void PeriodSplitter::restore(const Json& saved) {
  level_lag_ = restored_lag(saved["level"]);
  throughput_lag_ = restored_lag(saved["throughput"]);
}

}  // namespace iogate::control
