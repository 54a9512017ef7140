#include "state/overrides.hpp"

#include <algorithm>
#include <array>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr std::array<std::string_view, 4> kActions{"none", "close", "open", "budget"};
/// release-all rounds its time up to a whole second, and the clocks of two hosts differ a little.
constexpr Seconds kClockTolerance{5};

Json time_json(std::optional<WallTime> time) { return time ? Json(unix_seconds(*time)) : Json(); }

std::optional<WallTime> time_from(const Json& json) {
  const std::optional<double> seconds = json.number();
  return seconds ? std::optional(from_unix(*seconds)) : std::nullopt;
}

Override order_from(const Json& entry) {
  const auto* action = std::find(kActions.begin(), kActions.end(), entry["action"].text());
  const double slots = entry["slots"].number().value_or(0);
  if (action == kActions.end() || slots < 0) throw Error("an override has no valid action");
  return {static_cast<Override::Action>(action - kActions.begin()), slots};
}

}  // namespace

bool Overrides::releases(std::uint32_t first_job_id, WallTime eligible_at, WallTime now) const {
  if (!released_at || eligible_at == WallTime()) return false;
  // Slurm rounds its times down to whole seconds.
  if (eligible_at + Seconds(1) > *released_at) return false;
  if (released_through) return first_job_id <= *released_through;
  return *released_at <= now + kClockTolerance;
}

std::string describe(const Overrides::Entry& entry, WallTime now) {
  std::string text = fmt::format("budget set to {:g} by an admin", entry.order.slots);
  if (entry.order.action == Override::Action::kClose) text = "closed by an admin";
  if (entry.order.action == Override::Action::kOpen) text = "opened by an admin";
  if (entry.until) text += fmt::format(" for another {:.0f} s", (*entry.until - now).count());
  return entry.reason.empty() ? text : text + ": " + printable(entry.reason, 200);
}

std::string overrides_path(const std::string& state_dir) { return state_dir + "/overrides.json"; }

std::string encode_overrides(const Overrides& overrides) {
  Json entries = Json::array();
  for (const Overrides::Entry& entry : overrides.entries) {
    entries.push(
        Json::object({{"name", entry.resource},
                      {"action", kActions.at(static_cast<std::size_t>(entry.order.action))},
                      {"slots", entry.order.slots},
                      {"until", time_json(entry.until)},
                      {"reason", entry.reason}}));
  }
  return Json::object({{"version", kVersion},
                       {"overrides", entries},
                       {"released_at", time_json(overrides.released_at)},
                       {"released_through", overrides.released_through}})
      .dump();
}

Overrides decode_overrides(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  Overrides overrides{{}, time_from(document["released_at"]), std::nullopt};
  if (const Json through = document["released_through"]; !through.is_null())
    overrides.released_through = through.count<std::uint32_t>();
  for (const Json& entry : document["overrides"].items()) {
    overrides.entries.push_back({entry["name"].text().value_or(""), order_from(entry),
                                 time_from(entry["until"]), entry["reason"].text().value_or("")});
  }
  return overrides;
}

}  // namespace iogate
