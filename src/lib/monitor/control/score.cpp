#include "monitor/control/score.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace iogate {
namespace {

constexpr double kTopScore = 100;
constexpr double kSteepness = 0.2;
constexpr double kLeastRaw = -10;
// As in Swift, a job nets +0.2 if it succeeds and -0.6 if the storage fails it.
constexpr double kStartCredit = 0.1;
constexpr double kSuccessCredit = 0.1;
constexpr double kFailurePenalty = 0.7;
constexpr Seconds kShortestBackOff{0.1};

Seconds back_off(double raw) { return kShortestBackOff * std::exp2(-raw); }

bool counters_were_reset(const Usage& before, const Usage& after) {
  return after.started < before.started || after.completed < before.completed ||
         after.failed < before.failed;
}

}  // namespace

double scaled_score(double raw) {
  return std::exp(2 * std::log(kTopScore) / std::numbers::pi * std::atan(kSteepness * raw));
}

ScoreController::ScoreController(const ScoreConfig& config, std::optional<double> ceiling)
    : config_(config), ceiling_(ceiling), raw_(config.initial_raw) {}

Advice ScoreController::update(const Observation& observation, Time now) {
  if (observation.usage) credit(*observation.usage, now);
  const std::string score = fmt::format("score {:.3f} (raw {:.3f})", scaled_score(raw_), raw_);
  if (raw_ < 0 && last_use_ && now < *last_use_ + back_off(raw_)) {
    return {0,
            fmt::format("{}: backing off {:.1f} s after failures", score, back_off(raw_).count())};
  }
  return {budget(), fmt::format("{} allows {:.3f} slots", score, budget())};
}

void ScoreController::credit(const Usage& usage, Time now) {
  // What the gate counted before the first report is already in the restored score.
  Usage before = counted_.value_or(usage);
  if (counters_were_reset(before, usage)) before = {};
  const auto started = static_cast<double>(usage.started - before.started);
  const auto completed = static_cast<double>(usage.completed - before.completed);
  const auto failed = static_cast<double>(usage.failed - before.failed);
  const double earned =
      std::min(raw_ + kStartCredit * started + kSuccessCredit * completed, config_.max_raw);
  raw_ = std::max(earned - kFailurePenalty * failed, kLeastRaw);
  if (started + failed > 0) last_use_ = now;
  counted_ = usage;
}

double ScoreController::budget() const {
  double slots = config_.throttle * scaled_score(raw_) + 1;
  if (raw_ >= 0) slots = std::max(slots, config_.fill_to);
  return std::min(slots, ceiling_.value_or(slots));
}

Json ScoreController::save() const {
  return Json::object({{"controller", "score"}, {"raw", raw_}});
}

void ScoreController::restore(const Json& saved) {
  if (saved["controller"].text() != "score") return;
  raw_ = std::clamp(saved["raw"].number().value_or(raw_), kLeastRaw, config_.max_raw);
}

}  // namespace iogate
