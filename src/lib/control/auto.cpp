#include "control/auto.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "policy/resource.hpp"

namespace iogate::control {
namespace {

constexpr double kMostSlots = 1e9;
/// Stands for room without a known end.
constexpr double kAmple = 1e6;
/// Smaller changes are not made.
constexpr double kDeadBand = 0.01;
/// No load figure is taken to be so wrong that the storage peaks under this part of High.
constexpr double kLeastPeakLoad = 0.15;
/// Up to this part of High the load is trusted to mean that there is room.
constexpr double kSafeLoad = 0.55;

std::optional<double> usable(std::optional<double> figure) {
  return figure && *figure >= 0 && *figure < 1e18 ? figure : std::nullopt;
}

double mean_cost(const Usage& usage) {
  return usage.running > 0 && usage.slots_used > 0 ? usage.slots_used / usage.running : 1;
}

}  // namespace

AutoController::AutoController(const Config& config, const ResourceConfig& own)
    : least_(std::min(own.control.min_slots, own.slots.value_or(kMostSlots))),
      most_(own.slots.value_or(kMostSlots)),
      high_(Thresholds(config.settings, own).high()),
      budget_(std::clamp(own.control.initial_slots, least_, most_)),
      reason_(fmt::format("starting at {:.1f} slots", budget_)),
      file_rate_(config.settings.usual_file_rate() * config.poll_interval.count()) {}

Advice AutoController::update(const Observation& observation, Time /*now*/) {
  const Observation seen{usable(observation.load), usable(observation.throughput),
                         usable(observation.streams), std::nullopt};
  if (!seen.load && !seen.throughput) return {std::nullopt, "no load or throughput is known"};
  if (!observation.usage) return {budget_, reason_};
  Usage usage = *observation.usage;
  usage.slots_used = usable(usage.slots_used).value_or(0);

  const std::optional<double> peak = peak_.peak();
  periods_.add(seen, usage, peak && seen.streams.value_or(usage.slots_used) > 0.7 * *peak);
  learn_gap(usage);
  std::optional<double> load;
  if (seen.load) load = load_for_gate(*seen.load, seen.streams.value_or(0), usage);
  if (climbing_ || periods_.complete()) {
    const SteadyPeriod period = periods_.take();
    learn_slots_per_stream(period);
    learn_curve(period, usage);
    decide(period, usage);
  }
  if (seen.throughput && seen.streams)
    file_rate_.add(*seen.throughput, *seen.streams, usage.file_paced);
  return {budget_, reason_, load, file_rate_.pace()};
}

/// A reading counts jobs that will have ended by the next one. With short jobs, a gate that closed
/// on their account would leave the storage idle for most of a poll.
double AutoController::load_for_gate(double load, double streams, const Usage& usage) {
  constexpr double kMostEnding = 0.1;
  const double own = streams > usage.slots_used ? usage.slots_used / streams : 1;
  const double ending = usage.running > 0 ? std::min(own * periods_.turnover(), kMostEnding) : 0;
  return sure_load_.add(load, periods_.load_noise()) * (1 - ending);
}

void AutoController::learn_gap(const Usage& usage) {
  constexpr double kLargestGap = 0.35;
  const double job = mean_cost(usage);
  if (usage.held_for_budget == 0 || climbing_ || usage.slots_used + job < 0.6 * budget_) return;
  const double gap =
      std::clamp(budget_ - usage.slots_used - job, 0.0, std::max(job, kLargestGap * budget_));
  gap_ += (0.03 + periods_.turnover() / 2) * (gap - gap_);
}

/// One poll catches some jobs between their start and their first read, so the ratio is averaged.
void AutoController::learn_slots_per_stream(const SteadyPeriod& period) {
  constexpr double kMemory = 0.65;
  if (!period.streams || period.streams->mean <= 0 || period.slots <= 0) return;
  const double gain = 1 - std::pow(kMemory, period.polls);
  recent_slots_ += gain * (period.slots - recent_slots_);
  recent_streams_ += gain * (period.streams->mean - recent_streams_);
}

void AutoController::learn_curve(const SteadyPeriod& period, const Usage& usage) {
  constexpr int kMostOddPeriods = 10;
  if (!period.throughput) return;
  const bool by_streams = period.streams.has_value();
  if (by_streams != peak_.by_streams()) {
    if (peak_.peak() && ++odd_periods_ < kMostOddPeriods) return;
    peak_ = PeakFinder(by_streams);
  }
  odd_periods_ = 0;
  peak_.learn(period, usage.running, high_);
}

AutoController::Room AutoController::room(const SteadyPeriod& period) const {
  const auto to_reach = [](double aim, double now) {
    return now * kAmple > aim ? aim / now : kAmple;
  };
  const std::optional<double> aim = peak_.aim();
  const double concurrency = period.streams ? period.streams->mean : period.slots;
  Room room{kAmple, Room::Source::kNoLimitSeen};
  if (aim && period.streams.has_value() != peak_.by_streams()) {
    if (!period.load) return {1, Room::Source::kNoLimitSeen};
  } else if (aim && period.throughput) {
    room = {to_reach(*aim, concurrency), Room::Source::kCurve};
  }
  if (!period.load) {
    const bool stalled = period.throughput.value_or(Estimate{}).mean <= 0 && concurrency > 0;
    return stalled && room.factor > 1 ? Room{1, Room::Source::kNoThroughput} : room;
  }
  const double most = to_reach(high_, period.load->mean);
  if (room.factor >= most) return {most, Room::Source::kLoad};
  if (room.factor < kLeastPeakLoad * most) return {kLeastPeakLoad * most, Room::Source::kLoad};
  return room;
}

double AutoController::wanted_budget(const SteadyPeriod& period, double factor, double job) const {
  constexpr double kForeignIfUnknown = 0.1;
  const bool steadier = period.streams && recent_streams_ > 0;
  const double slots =
      steadier ? period.streams->mean * recent_slots_ / recent_streams_ : period.slots;
  const double filled = slots * factor;
  // Scaling alone would keep any split between two clusters. This claim grows more slowly than a
  // cluster's share, so the smaller one gains on the larger until they are level.
  const double foreign = period.streams && period.streams->mean > 0
                             ? std::max(1 - period.slots / period.streams->mean, 0.0)
                             : kForeignIfUnknown;
  const double claim = 0.7 * foreign * std::sqrt(period.slots * job);
  // The gate rounds down to whole jobs.
  const double rounding = 0.35 * job;
  const double wanted = filled + rounding + std::min(gap_, std::max(job, filled / 2)) + claim;
  if (climbing_) return wanted;
  // A change that noise could explain is made only in part.
  const double change = std::log(std::max(wanted, 1e-9) / budget_);
  const double signal = 0.001 + 0.1 * change * change;
  const double noise = period.load.value_or(period.concurrency).variance;
  return budget_ * std::exp(change * signal / (signal + noise));
}

/// Jobs cannot be recalled, so the longer they run and the more they are, the more carefully the
/// budget grows.
double AutoController::largest_step(const SteadyPeriod& period, int jobs) const {
  constexpr double kLargest = 4;
  const double few = std::clamp(20.0 / std::max(jobs, 1), 0.1, 1.0);
  const double step = 1 + 0.3 * std::sqrt(few) + 0.6 * std::min(5 * period.turnover, 1.0);
  if (!period.load) return step;
  return std::max(step,
                  kSafeLoad * high_ / std::max(period.load->mean, kSafeLoad * high_ / kLargest));
}

void AutoController::decide(const SteadyPeriod& period, const Usage& usage) {
  const double job = mean_cost(usage);
  const Room found = room(period);
  const double wanted = wanted_budget(period, found.factor, job);
  const double reach =
      std::max(period.slots * largest_step(period, usage.running) + job / 2, period.slots + job);
  const double before = budget_;
  climbing_ = period.wanted && period.slots == 0;
  if (wanted > budget_ * (1 + kDeadBand)) {
    if (period.wanted && found.source != Room::Source::kNoThroughput) {
      budget_ = std::max(budget_, std::min(wanted, reach));
      climbing_ = wanted > reach;
    }
  } else if (wanted < budget_ * (1 - kDeadBand) &&
             (found.factor < 1 || period.slots > 0.7 * budget_)) {
    budget_ = wanted;
  }
  budget_ = std::clamp(budget_, least_, most_);
  if (budget_ == most_) climbing_ = false;
  if (budget_ == before) return;
  reason_ =
      fmt::format("{} from {:.1f} to {:.1f} slots: {}", budget_ > before ? "raised" : "lowered",
                  before, budget_, explain(period, found.source));
}

std::string AutoController::explain(const SteadyPeriod& period, Room::Source source) const {
  if (source == Room::Source::kLoad) {
    return fmt::format("load {:.2f} of {:.2f} with {:.1f} slots in use",
                       period.load.value_or(Estimate{}).mean, high_, period.slots);
  }
  const std::string seen = fmt::format(
      "{:.1f} MB/s at {:.1f} {}", period.throughput.value_or(Estimate{}).mean / 1e6,
      period.streams ? period.streams->mean : period.slots, period.streams ? "streams" : "slots");
  if (source != Room::Source::kCurve) return seen + ", and no peak is known";
  return fmt::format("{}; the peak is expected at {:.1f}, aiming at {:.1f}", seen,
                     peak_.peak().value_or(0), peak_.aim().value_or(0));
}

Json AutoController::save() const {
  return Json::object({{"controller", "auto"},
                       {"budget", budget_},
                       {"gap", gap_},
                       {"file_pace", file_rate_.save()},
                       {"lag", periods_.save()},
                       {"peak", peak_.save()}});
}

void AutoController::restore(const Json& saved) {
  const std::optional<double> budget = saved["budget"].number();
  if (saved["controller"].text() != "auto" || !budget) return;
  budget_ = std::clamp(*budget, least_, most_);
  gap_ = std::clamp(saved["gap"].number().value_or(0), 0.0, budget_);
  reason_ = fmt::format("{:.1f} slots, as learned before the restart", budget_);
  climbing_ = false;
  file_rate_.restore(saved["file_pace"]);
  periods_.restore(saved["lag"]);
  peak_.restore(saved["peak"]);
}

}  // namespace iogate::control
