#include "monitor/control/guard.hpp"

#include <algorithm>
#include <utility>

namespace iogate::control {
namespace {

/// Both are in poll intervals. A sound monitor may be late by the first. The second begins anew
/// while the SE is this full, since a monitor cannot prove itself on an overload that is prevented.
constexpr double kPatience = 3;
constexpr double kDistrust = 720;
constexpr double kBusy = 0.5;

double fill_of(const Room& room) { return room.occupancy ? room.occupancy->fill : 0; }

}  // namespace

Guard::Guard(const Config& config, ResourceId id)
    : config_(&config), id_(id), controller_(config, config.resources.at(id)) {}

void Guard::feel(RoomEvidence seen, const slowdown::Felt& felt, std::optional<Usage> usage,
                 Time now) {
  // Jobs that the site's budget holds are no sign that the nodes' is too low.
  if (usage && !is_in_charge_) usage->held_for_budget = 0;
  if (std::exchange(fed_, felt.taken) != felt.taken)
    advice_ = controller_.update({.usage = usage, .felt = felt}, now);
  const Thresholds thresholds =
      seen.thresholds.value_or(thresholds_of(config_->settings, config_->resources[id_]));
  // High is meant for the site's figure, whatever its scale.
  seen.load = felt.load() * thresholds.high;
  seen.advice = advice_;
  seen.is_felt = true;
  by_nodes_ = next_room(*config_, id_, by_nodes_, seen);
}

Room Guard::oversee(Room by_site, RoomEvidence seen, const std::optional<slowdown::Felt>& felt,
                    std::optional<Usage> usage, Time now) {
  if (!felt) {
    is_in_charge_ = false;
    missed_since_.reset();
    return by_site;
  }
  feel(std::move(seen), *felt, usage, now);
  const bool is_silent = by_site.state == LoadState::kUnknown;
  const bool is_overloaded = by_nodes_.blocked_from || felt->is_stalled;
  const bool is_missed =
      is_overloaded && !is_silent && !by_site.blocked_from && fill_of(by_site) < 1;
  missed_since_ = is_missed ? std::optional(missed_since_.value_or(now)) : std::nullopt;
  const Seconds poll = config_->poll_interval;
  if (now - missed_since_.value_or(now) >= kPatience * poll ||
      (now < distrusts_until_ && fill_of(by_nodes_) >= kBusy)) {
    distrusts_until_ = now + kDistrust * poll;
  }

  const bool is_distrusted = now < distrusts_until_;
  const bool has_own_fallback = config_->resources[id_].fallback_slots.has_value();
  is_in_charge_ = is_distrusted || (is_silent && (is_overloaded || !has_own_fallback));
  if (!is_in_charge_ || by_site.blocked_from) return by_site;
  Room room = by_nodes_;
  room.file_pace = by_site.file_pace;
  room.budget_reason =
      (is_silent ? "the nodes stand in for its monitor: "
                 : "the nodes stand in for its monitor, which missed an overload: ") +
      room.budget_reason;
  return room;
}

Json Guard::save(Time now) const {
  Json saved = controller_.save();
  saved.set("distrust", (std::max(distrusts_until_, now) - now).count());
  return saved;
}

void Guard::restore(const Json& saved, Time now) {
  controller_.restore(saved);
  distrusts_until_ = now + std::clamp(Seconds(saved["distrust"].number().value_or(0)), Seconds(0),
                                      kDistrust * config_->poll_interval);
}

}  // namespace iogate::control
