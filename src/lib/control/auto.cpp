#include "control/auto.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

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
      high_(own.high.value_or(config.settings.high)),
      budget_(std::clamp(own.control.initial_slots, least_, most_)),
      reason_(fmt::format("starting at {:.1f} slots", budget_)),
      file_pace_(config.settings.usual_file_rate() * config.poll_interval.count()) {}

Advice AutoController::update(const Observation& observation, Time /*now*/) {
  const Observation seen{usable(observation.load), usable(observation.throughput),
                         usable(observation.streams), std::nullopt};
  if (!seen.load && !seen.throughput) return {std::nullopt, "no load or throughput is known"};
  if (!observation.usage) return {budget_, reason_};
  Usage usage = *observation.usage;
  usage.slots_used = usable(usage.slots_used).value_or(0);

  const std::optional<double> peak = peak_.peak();
  spells_.add(seen, usage, peak && seen.streams.value_or(usage.slots_used) > 0.7 * *peak);
  learn_gap(usage);
  std::optional<double> load;
  if (seen.load) load = load_for_gate(*seen.load, seen.streams.value_or(0), usage);
  if (climbing_ || spells_.complete()) {
    const Spell spell = spells_.take();
    learn_slots_per_stream(spell);
    learn_curve(spell, usage);
    decide(spell, usage);
  }
  if (seen.throughput && seen.streams)
    file_pace_.add(*seen.throughput, *seen.streams, usage.file_paced);
  return {budget_, reason_, load, file_pace_.pace()};
}

/// A reading counts jobs that will have ended by the next one. With short jobs, a gate that closed
/// on their account would leave the storage idle for most of a poll.
double AutoController::load_for_gate(double load, double streams, const Usage& usage) {
  constexpr double kMostEnding = 0.1;
  const double own = streams > usage.slots_used ? usage.slots_used / streams : 1;
  const double ending = usage.running > 0 ? std::min(own * spells_.turnover(), kMostEnding) : 0;
  return sure_load_.add(load, spells_.load_noise()) * (1 - ending);
}

void AutoController::learn_gap(const Usage& usage) {
  constexpr double kLargestGap = 0.35;
  const double job = mean_cost(usage);
  if (usage.held_for_budget == 0 || climbing_ || usage.slots_used + job < 0.6 * budget_) return;
  const double gap =
      std::clamp(budget_ - usage.slots_used - job, 0.0, std::max(job, kLargestGap * budget_));
  gap_ += (0.03 + spells_.turnover() / 2) * (gap - gap_);
}

/// One poll catches some jobs between their start and their first read, so the ratio is averaged.
void AutoController::learn_slots_per_stream(const Spell& spell) {
  constexpr double kMemory = 0.65;
  if (!spell.streams || spell.streams->mean <= 0 || spell.slots <= 0) return;
  const double gain = 1 - std::pow(kMemory, spell.polls);
  recent_slots_ += gain * (spell.slots - recent_slots_);
  recent_streams_ += gain * (spell.streams->mean - recent_streams_);
}

void AutoController::learn_curve(const Spell& spell, const Usage& usage) {
  constexpr int kMostOddSpells = 10;
  if (!spell.throughput) return;
  const bool by_streams = spell.streams.has_value();
  if (by_streams != peak_.by_streams()) {
    if (peak_.peak() && ++odd_spells_ < kMostOddSpells) return;
    peak_ = PeakFinder(by_streams);
  }
  odd_spells_ = 0;
  peak_.learn(spell, usage.running, high_);
}

AutoController::Room AutoController::room(const Spell& spell) const {
  const auto to_reach = [](double aim, double now) {
    return now * kAmple > aim ? aim / now : kAmple;
  };
  const std::optional<double> aim = peak_.aim();
  const double concurrency = spell.streams ? spell.streams->mean : spell.slots;
  Room room{kAmple, Room::Source::kNoLimitSeen};
  if (aim && spell.streams.has_value() != peak_.by_streams()) {
    if (!spell.load) return {1, Room::Source::kNoLimitSeen};
  } else if (aim && spell.throughput) {
    room = {to_reach(*aim, concurrency), Room::Source::kCurve};
  }
  if (!spell.load) {
    const bool stalled = spell.throughput.value_or(Estimate{}).mean <= 0 && concurrency > 0;
    return stalled && room.factor > 1 ? Room{1, Room::Source::kNoThroughput} : room;
  }
  const double most = to_reach(high_, spell.load->mean);
  if (room.factor >= most) return {most, Room::Source::kLoad};
  if (room.factor < kLeastPeakLoad * most) return {kLeastPeakLoad * most, Room::Source::kLoad};
  return room;
}

double AutoController::wanted_budget(const Spell& spell, double factor, double job) const {
  constexpr double kForeignIfUnknown = 0.1;
  const bool steadier = spell.streams && recent_streams_ > 0;
  const double slots =
      steadier ? spell.streams->mean * recent_slots_ / recent_streams_ : spell.slots;
  const double filled = slots * factor;
  // Scaling alone would keep any split between two clusters. This claim grows more slowly than a
  // cluster's share, so the smaller one gains on the larger until they are level.
  const double foreign = spell.streams && spell.streams->mean > 0
                             ? std::max(1 - spell.slots / spell.streams->mean, 0.0)
                             : kForeignIfUnknown;
  const double claim = 0.7 * foreign * std::sqrt(spell.slots * job);
  // The gate rounds down to whole jobs.
  const double rounding = 0.35 * job;
  const double wanted = filled + rounding + std::min(gap_, std::max(job, filled / 2)) + claim;
  if (climbing_) return wanted;
  // A change that noise could explain is made only in part.
  const double change = std::log(std::max(wanted, 1e-9) / budget_);
  const double signal = 0.001 + 0.1 * change * change;
  const double noise = spell.load.value_or(spell.concurrency).variance;
  return budget_ * std::exp(change * signal / (signal + noise));
}

/// Jobs cannot be recalled, so the longer they run and the more they are, the more carefully the
/// budget grows.
double AutoController::largest_step(const Spell& spell, int jobs) const {
  constexpr double kLargest = 4;
  const double few = std::clamp(20.0 / std::max(jobs, 1), 0.1, 1.0);
  const double step = 1 + 0.3 * std::sqrt(few) + 0.6 * std::min(5 * spell.turnover, 1.0);
  if (!spell.load) return step;
  return std::max(step,
                  kSafeLoad * high_ / std::max(spell.load->mean, kSafeLoad * high_ / kLargest));
}

void AutoController::decide(const Spell& spell, const Usage& usage) {
  const double job = mean_cost(usage);
  const Room found = room(spell);
  const double wanted = wanted_budget(spell, found.factor, job);
  const double reach =
      std::max(spell.slots * largest_step(spell, usage.running) + job / 2, spell.slots + job);
  const double before = budget_;
  climbing_ = spell.wanted && spell.slots == 0;
  if (wanted > budget_ * (1 + kDeadBand)) {
    if (spell.wanted && found.source != Room::Source::kNoThroughput) {
      budget_ = std::max(budget_, std::min(wanted, reach));
      climbing_ = wanted > reach;
    }
  } else if (wanted < budget_ * (1 - kDeadBand) &&
             (found.factor < 1 || spell.slots > 0.7 * budget_)) {
    budget_ = wanted;
  }
  budget_ = std::clamp(budget_, least_, most_);
  if (budget_ == most_) climbing_ = false;
  if (budget_ == before) return;
  reason_ =
      fmt::format("{} from {:.1f} to {:.1f} slots: {}", budget_ > before ? "raised" : "lowered",
                  before, budget_, explain(spell, found.source));
}

std::string AutoController::explain(const Spell& spell, Room::Source source) const {
  if (source == Room::Source::kLoad) {
    return fmt::format("load {:.2f} of {:.2f} with {:.1f} slots in use",
                       spell.load.value_or(Estimate{}).mean, high_, spell.slots);
  }
  const std::string seen = fmt::format(
      "{:.1f} MB/s at {:.1f} {}", spell.throughput.value_or(Estimate{}).mean / 1e6,
      spell.streams ? spell.streams->mean : spell.slots, spell.streams ? "streams" : "slots");
  if (source != Room::Source::kCurve) return seen + ", and no peak is known";
  return fmt::format("{}; the peak is expected at {:.1f}, aiming at {:.1f}", seen,
                     peak_.peak().value_or(0), peak_.aim().value_or(0));
}

Json AutoController::save() const {
  return Json::object({{"controller", "auto"},
                       {"budget", budget_},
                       {"gap", gap_},
                       {"file_pace", file_pace_.save()},
                       {"lag", spells_.save()},
                       {"peak", peak_.save()}});
}

void AutoController::restore(const Json& saved) {
  const std::optional<double> budget = saved["budget"].number();
  if (saved["controller"].text() != "auto" || !budget) return;
  budget_ = std::clamp(*budget, least_, most_);
  gap_ = std::clamp(saved["gap"].number().value_or(0), 0.0, budget_);
  reason_ = fmt::format("{:.1f} slots, as learned before the restart", budget_);
  climbing_ = false;
  file_pace_.restore(saved["file_pace"]);
  spells_.restore(saved["lag"]);
  peak_.restore(saved["peak"]);
}

}  // namespace iogate::control
