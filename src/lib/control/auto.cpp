#include "control/auto.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace iogate {

AutoController::AutoController(const ControlConfig& config, std::optional<double> ceiling)
    : least_(std::min(config.min_slots, ceiling.value_or(config.min_slots))),
      most_(ceiling.value_or(1e9)),
      budget_(std::clamp(config.initial_slots, least_, most_)) {}

Advice AutoController::update(const Observation& observation, Time /*now*/) {
  if (!observation.load || !observation.usage) return {std::nullopt, "no reading"};
  const double aim = observation.usage->slots_used / std::max(*observation.load, 0.5);
  const bool grow = aim > budget_ && observation.usage->held_for_budget > 0;
  if (grow || *observation.load > 1) {
    budget_ = std::clamp((budget_ + aim) / 2, least_, most_);
    reason_ = fmt::format("load {:.2f} with {:.1f} slots in use", *observation.load,
                          observation.usage->slots_used);
  }
  return {budget_, reason_};
}

Json AutoController::save() const {
  return Json::object({{"controller", "auto"}, {"budget", budget_}});
}

void AutoController::restore(const Json& saved) {
  if (saved["controller"].text() != "auto") return;
  budget_ = std::clamp(saved["budget"].number().value_or(budget_), least_, most_);
}

}  // namespace iogate
