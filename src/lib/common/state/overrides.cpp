#include "common/state/overrides.hpp"

#include <algorithm>
#include <array>

#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/hash.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr std::array<std::string_view, 5> kActions{"none", "close", "open", "budget", "limit"};

Json time_json(std::optional<WallTime> time) { return time ? Json(unix_seconds(*time)) : Json(); }

std::optional<WallTime> time_from(const Json& json) {
  const std::optional<double> seconds = json.number();
  return seconds ? std::optional(from_unix(*seconds)) : std::nullopt;
}

Overrides::Entry entry_from(const Json& entry) {
  const auto* action = std::find(kActions.begin(), kActions.end(), entry["action"].text());
  const double slots = entry["slots"].number().value_or(0);
  if (action == kActions.end() || slots < 0) throw Error("an override has no valid action");
  return {
      entry["name"].text().value_or(""),
      static_cast<Overrides::Action>(action - kActions.begin()),
      slots,
      time_from(entry["from"]),
      time_from(entry["until"]),
      entry["reason"].text().value_or(""),
      entry["uid"].is_null() ? std::nullopt : std::optional(entry["uid"].count<std::uint32_t>()),
      entry[entry["uid"].is_null() ? "account" : "user"].text().value_or("")};
}

}  // namespace

AccountKey account_key(std::string_view account) {
  return account.empty() ? 0 : static_cast<AccountKey>(mix(stable_hash(lower(account)), 0));
}

std::string describe(const PartyLimit& limit) {
  return fmt::format("limited by an admin to {} for this {}{}{}", counted(limit.slots, "slot"),
                     limit.uid ? "user" : "account", limit.reason.empty() ? "" : ": ",
                     printable(limit.reason, 120));
}

bool Overrides::Entry::is_for_same_party(const Entry& other) const {
  return action == Action::kLimit && other.action == Action::kLimit && uid == other.uid &&
         (uid || iequals(party, other.party));
}

void Overrides::Entry::apply(Override& orders, WallTime now) const {
  if (is_over(now)) return;
  if (action == Action::kOpen) orders.is_opened = true;
  if (action == Action::kBudget) orders.budget = slots;
  if (action == Action::kLimit) orders.limits.push_back({uid, account_key(party), slots, reason});
  if (action != Action::kClose) return;
  if (!is_planned(now)) {
    const bool lasts_longer =
        !orders.is_closed || !until || (orders.reopens_at && until > orders.reopens_at);
    if (lasts_longer) orders.reopens_at = until;
    orders.is_closed = true;
  } else if (!orders.closes_at || from < orders.closes_at) {
    orders.closes_at = from;
    if (!orders.is_closed) orders.reopens_at = until;
  }
}

void Overrides::add(const Entry& entry, WallTime now) {
  std::erase_if(entries, [&](const Entry& old) {
    if (!iequals(old.resource, entry.resource)) return false;
    if (old.action == Action::kLimit || entry.action == Action::kLimit)
      return old.is_for_same_party(entry);
    if (old.is_planned(now) || entry.is_planned(now)) return old.from == entry.from;
    return (old.action == Action::kBudget) == (entry.action == Action::kBudget);
  });
  entries.push_back(entry);
}

std::vector<Override> Overrides::by_resource(const Config& config, WallTime now) const {
  std::vector<Override> orders(config.resources.size());
  for (const Entry& entry : entries) {
    if (const std::optional<ResourceId> id = config.find_resource(entry.resource))
      entry.apply(orders[*id], now);
  }
  // Whoever is limited on an SE is limited in its look-ups too.
  for (ResourceId id = 0; id < orders.size(); ++id) {
    if (const std::optional<ResourceId> storage = config.resources[id].metadata_of)
      std::ranges::copy(orders[*storage].limits, std::back_inserter(orders[id].limits));
  }
  return orders;
}

bool Overrides::releases(std::uint32_t first_job_id, WallTime eligible_at) const {
  if (!released_at || eligible_at == WallTime()) return false;
  // Slurm rounds its times down to whole seconds.
  if (eligible_at + Seconds(1) > *released_at) return false;
  return first_job_id <= released_through;
}

std::string describe(const Overrides::Entry& entry, WallTime now, bool names_party) {
  std::string text = fmt::format("budget set to {:g} by an admin", entry.slots);
  if (entry.action == Overrides::Action::kClose) text = "closed by an admin";
  if (entry.action == Overrides::Action::kOpen) text = "opened by an admin";
  const bool is_limit = entry.action == Overrides::Action::kLimit;
  if (is_limit) {
    const std::string kind = entry.uid ? "user" : "account";
    text = fmt::format("{} limited to {} by an admin",
                       names_party ? kind + ' ' + printable(entry.party) : "one " + kind,
                       counted(entry.slots, "slot"));
  }
  if (entry.is_planned(now)) text = "to be closed from " + local_time(entry.from.value_or(now));
  if (entry.until) text += " until " + local_time(*entry.until);
  if (is_limit && !names_party) return text;
  return entry.reason.empty() ? text : text + ": " + printable(entry.reason, 200);
}

std::vector<std::string> stray_overrides(const Overrides& overrides, const Config& config,
                                         WallTime now) {
  std::vector<std::string> warnings;
  for (const Overrides::Entry& entry : overrides.entries) {
    if (entry.is_over(now) || config.find_resource(entry.resource)) continue;
    warnings.push_back(
        fmt::format("{0} is {1}, but iogate.conf no longer has it, so jobs that name it start on "
                    "the default SE; put it back, or run iogate override {0} --clear",
                    printable(entry.resource),
                    entry.action == Overrides::Action::kClose ? "closed" : "overridden"));
  }
  return warnings;
}

std::string overrides_path(const std::string& state_dir) { return state_dir + "/overrides.json"; }

std::string encode_overrides(const Overrides& overrides) {
  Json entries = Json::array();
  Json planned = Json::array();
  for (const Overrides::Entry& entry : overrides.entries) {
    Json json = Json::object({{"name", entry.resource},
                              {"action", kActions.at(static_cast<std::size_t>(entry.action))},
                              {"slots", entry.slots},
                              {"from", time_json(entry.from)},
                              {"until", time_json(entry.until)},
                              {"reason", entry.reason}});
    if (entry.action == Overrides::Action::kLimit) {
      json.set(entry.uid ? "user" : "account", entry.party);
      json.set("uid", entry.uid);
    }
    (entry.from ? planned : entries).push(json);
  }
  return Json::object({{"version", kVersion},
                       {"overrides", entries},
                       {"planned", planned},
                       {"released_at", time_json(overrides.released_at)},
                       {"released_through", overrides.released_through}})
      .dump();
}

Overrides decode_overrides(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  Overrides overrides{
      {}, time_from(document["released_at"]), document["released_through"].count<std::uint32_t>()};
  // The first release named no job. It covers them all, unless the clock has been set back since.
  if (overrides.released_at && document["released_through"].is_null() &&
      *overrides.released_at <= wall_now())
    overrides.released_through = std::numeric_limits<std::uint32_t>::max() - 1;
  for (const char* list : {"overrides", "planned"}) {
    for (const Json& entry : document[list].items()) overrides.entries.push_back(entry_from(entry));
  }
  return overrides;
}

}  // namespace iogate
