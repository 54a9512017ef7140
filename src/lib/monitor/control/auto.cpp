#include "monitor/control/auto.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::control {
namespace {

/// It stands for nothing, and keeps quotients finite.
constexpr double kTiny = 1e-9;

/// The budget rests on means with about this error, but none of more than a dozen readings.
constexpr double kMeanError = 0.03;
constexpr double kLeastGain = 0.08;
/// Even exact figures catch some jobs between their start and their first read.
constexpr double kMostGain = 0.4;
/// The least that shows through the error of a point.
constexpr double kProbe = 1.1;
/// No load figure is taken to be so wrong that the storage peaks under this part of High.
constexpr double kLeastPeakLoad = 0.25;
/// Jobs cannot be recalled, so the budget closes only this part of its distance to the aim at a
/// time, as an exponent. Without a load, nothing warns of the peak before it has been passed.
constexpr double kApproach = 0.4;
constexpr double kLargestStep = 2;
constexpr double kLargestBlindStep = 1.2;
/// Figures that stay exactly the same as jobs start are stuck or late, or too coarse to show them.
constexpr Seconds kBlindDoubling = std::chrono::minutes(5);
/// Scaling alone would keep any split between two clusters. So each also claims a part of the
/// optimum, which is the larger the more others hold. It must outweigh a tenth's difference in
/// their estimates.
constexpr double kClaim = 0.15;
/// The margin's change per reading, at most.
constexpr double kMarginStep = 0.05;
/// A job is IO-bound from about a tenth of a stream for each CPU.
constexpr double kMostMargin = 10;
/// As kApproach, for the same-file pace. It is smaller, because a pile shows only as it builds up.
constexpr double kFileApproach = 0.1;
/// A file's few readers come and go, so it takes this multiple of the optimum to be sure of a pile.
constexpr double kPile = 1.5;
/// Streams that stay for so many readings after the last paced start are not a pile of readers.
constexpr int kPileReadings = 50;

std::optional<double> usable(std::optional<double> figure) {
  return figure && *figure >= 0 && *figure < 1e18 ? figure : std::nullopt;
}

double mean_cost(const Usage& usage) {
  return usage.running > 0 && usage.slots_used > 0 ? usage.slots_used / usage.running : 1;
}

}  // namespace

AutoController::AutoController(const Config& config, const ResourceConfig& own)
    : least_(std::min(own.control.min_slots, own.slots.value_or(kVast))),
      most_(own.slots.value_or(kVast)),
      first_(std::clamp(own.control.initial_slots, least_, most_)),
      thresholds_(thresholds_of(config.settings, own)),
      interval_(config.poll_interval),
      least_lag_(static_cast<std::size_t>(own.monitor.reading_interval(interval_) / interval_) - 1),
      budget_(first_),
      reason_(fmt::format("starting at {:.1f} slots", budget_)) {}

Advice AutoController::update(const Observation& observation, Time now) {
  const std::optional<double> load = usable(observation.load);
  const std::optional<double> throughput = usable(observation.throughput);
  const std::optional<double> streams = usable(observation.streams);
  if (!load && !throughput) {
    return {std::nullopt, streams ? "streams alone show no peak; set OptimalStreams"
                                  : "no load or throughput is known"};
  }
  if (!observation.usage) return {budget_, reason_};
  Usage usage = *observation.usage;
  usage.slots_used = usable(usage.slots_used).value_or(0);

  if (const std::array figures{load, throughput, streams}; figures != change_.figures)
    change_ = {figures, usage.slots_used, now};
  use(streams ? Measure::kStreams : (load ? Measure::kLoad : Measure::kSlots));
  // A load counts in percent, which puts it on the fit's grid.
  const double shown = streams.value_or(load ? 100 * *load : throughput.value_or(0));
  const Lag::Past past = lag_.add(usage.slots_used, shown, now, least_lag_);
  const Reading reading{past.slots, measure_ == Measure::kSlots ? past.slots : shown,
                        load.value_or(0) / thresholds_.high};
  average(reading);
  if (throughput) {
    // A load says where the knee is, and slots leave out the streams of other clients.
    const bool may_dip = streams && !load;
    estimator_.add({reading.streams, *throughput, reading.load, may_dip},
                   usage.held_for_budget > 0);
  } else if (std::isfinite(estimator_.optimum())) {
    estimator_ = Estimator();
  }

  const double aim = next_aim(usage);
  const double fill = reading.streams / aim;
  // A dip lowers only the budget, or it would show as an overload.
  set_budget(usage, reading, estimator_.dip().value_or(aim), now);
  // A job takes a moment from its start to its first read.
  const Occupancy occupancy{fill, room(usage, fill, aim), now - past.time + interval_ / 2};
  const double pace = file_pace(usage, std::max(fill, reading.streams / estimator_.optimum()));
  return {budget_, reason_, occupancy, pace};
}

void AutoController::use(Measure measure) {
  if (std::exchange(measure_, measure) == measure) return;
  estimator_ = Estimator();
  mean_ = {};
}

void AutoController::average(const Reading& reading) {
  scatter_.add(reading.streams);
  const double gain = std::clamp(2 * std::pow(kMeanError / std::max(scatter_.get(), kTiny), 2),
                                 kLeastGain, kMostGain);
  mean_ = {std::lerp(mean_.slots, reading.slots, gain),
           std::lerp(mean_.streams, reading.streams, gain),
           std::lerp(mean_.load, reading.load, gain)};
}

double AutoController::next_aim(const Usage& usage) const {
  double aim = std::min(estimator_.optimum(), kVast);
  if (estimator_.is_probing()) {
    // It must be enough for one more job, after rounding.
    const double job = mean_.streams / std::max(usage.running, 1);
    aim = std::max(kProbe * aim, std::min(mean_.streams, aim + job) + 0.75 * job);
  }
  if (mean_.load < kTiny || mean_.streams < kTiny) return aim;
  const double at_high = mean_.streams / mean_.load;
  return std::clamp(aim, kLeastPeakLoad * at_high, at_high);
}

double AutoController::ceiling(const Usage& usage, Time now) const {
  if (now == change_.time) return kVast;
  const double doublings = std::min(std::floor((now - change_.time) / kBlindDoubling), 30.0);
  return (kOverfull * std::max(change_.slots, first_) + mean_cost(usage)) * std::exp2(doublings);
}

void AutoController::set_budget(const Usage& usage, const Reading& reading, double aim, Time now) {
  if (reading.slots == 0) return;
  const double job = mean_cost(usage);
  const double streams = std::max(mean_.streams, kTiny);
  const double factor = aim / streams;
  const double others =
      measure_ == Measure::kStreams ? std::max(1 - mean_.slots / streams, 0.0) : 0;
  const double claim = kClaim * others * others * std::min(aim, streams);
  // The gate rounds down to whole jobs.
  const double wanted = mean_.slots * factor + job / 2 + claim;

  const bool has_load = mean_.load >= kTiny;
  const double step =
      std::min(std::pow(factor, kApproach), has_load ? kLargestStep : kLargestBlindStep);
  const double before = budget_;
  if (wanted > budget_ && (has_load || !estimator_.is_stalled()))
    budget_ = std::max(budget_,
                       std::min({wanted, ceiling(usage, now),
                                 reading.slots * step + job + (factor < kOverfull ? claim : 0)}));
  const double load = reading.streams / aim * thresholds_.high;
  if (wanted < budget_ && factor < kOverfull &&
      state_at(thresholds_, load, LoadState::kUnderused) != LoadState::kUnderused) {
    budget_ = wanted;
  }
  budget_ = std::clamp(budget_, least_, most_);
  if (budget_ == before) return;
  reason_ = fmt::format("{} to {:.1f} slots: {}", budget_ > before ? "raised" : "lowered", budget_,
                        explain(aim));
}

std::string AutoController::explain(double aim) const {
  // The means begin at 0, so only their ratios can be shown.
  const double percent = 100 * mean_.streams / aim;
  if (mean_.load >= kTiny && aim >= mean_.streams / mean_.load)
    return fmt::format("the load is {:.0f}% of High", percent);
  const double optimum = estimator_.optimum();
  if (!std::isfinite(optimum)) return "no peak is known";
  const std::string peak =
      measure_ == Measure::kLoad
          ? fmt::format("a load of {:.2f}", optimum / 100)
          : fmt::format("{:.1f} {}", optimum, measure_ == Measure::kSlots ? "slots" : "streams");
  return fmt::format("the peak is expected at {}, and {:.0f}% of the aim is in use", peak, percent);
}

/// Few jobs open a stream for each CPU and keep it for the whole lag. So while that assumption
/// holds jobs back from an SE that is not full, the margin grows.
double AutoController::room(const Usage& usage, double fill, double aim) {
  // Where jobs read in bursts, single readings are often over the aim on a half-empty SE.
  const double mean_fill = mean_.streams / aim;
  if (mean_fill > 1) {
    margin_ /= 1 + kMarginStep;
  } else if (usage.held_for_budget > 0 && usage.slots_used + mean_cost(usage) <= budget_) {
    margin_ *= 1 + kMarginStep * (1 - mean_fill) / 2;
  }
  margin_ = std::clamp(margin_, kOverfull, kMostMargin);
  const double optimum = measure_ == Measure::kStreams ? aim : budget_;
  return std::max(optimum * (margin_ - fill), least_ - usage.slots_used);
}

/// Readers that come faster than a file serves them pile up and slow it further. So the pace
/// all but stops until a pile has gone.
double AutoController::file_pace(const Usage& usage, double fill) {
  const bool is_in_use =
      usage.file_paced > std::exchange(file_paced_, usage.file_paced).value_or(usage.file_paced);
  file_pace_answers_for_ = is_in_use ? kPileReadings : std::max(file_pace_answers_for_ - 1, 0);
  const double factor = 1 / std::clamp(fill, 1 / kPile, kLargestStep);
  // On a full cluster, a pace over the usual one would start no more jobs.
  if (is_in_use && (factor < 1 || file_pace_ < 1 || !usage.cluster_is_full))
    file_pace_ *= std::pow(factor, kFileApproach);
  file_pace_ = std::clamp(file_pace_, 5 * kLeastFilePace, kMostFilePace);
  return file_pace_answers_for_ > 0 && fill > kPile ? kLeastFilePace : file_pace_;
}

Json AutoController::save() const {
  return Json::object({{"controller", "auto"},
                       {"budget", budget_},
                       {"margin", margin_},
                       {"file_pace", file_pace_},
                       {"lag", lag_.readings()},
                       {"measure", static_cast<int>(measure_)},
                       {"curves", estimator_.save()}});
}

/// Of a file from an earlier controller, this takes the budget and the pace.
void AutoController::restore(const Json& saved) {
  const std::optional<double> budget = saved["budget"].number();
  if (saved["controller"].text() != "auto" || !budget) return;
  budget_ = std::clamp(*budget, least_, most_);
  reason_ = fmt::format("{:.1f} slots, as learned before the restart", budget_);
  margin_ = saved["margin"].number().value_or(margin_);
  file_pace_ = saved["file_pace"].number().value_or(file_pace_);
  if (saved["lag"].number()) lag_ = Lag(saved["lag"].count<std::size_t>());
  measure_ = static_cast<Measure>(saved["measure"].count<int>() % 3);
  estimator_.restore(saved["curves"]);
}

}  // namespace iogate::control
