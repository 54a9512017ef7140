#include "common/state/snapshot.hpp"

#include "common/util/json.hpp"

namespace iogate {
namespace {
constexpr int kVersion = 1;

std::optional<double> amount(const Json& value) {
  const std::optional<double> number = value.number();
  return number && *number >= 0 ? number : std::nullopt;
}

Json occupancy_json(const std::optional<Occupancy>& occupancy) {
  if (!occupancy) return {};
  return Json::object(
      {{"fill", occupancy->fill}, {"room", occupancy->room}, {"lag", occupancy->lag.count()}});
}

std::optional<Occupancy> occupancy_from(const Json& json) {
  const std::optional<double> fill = amount(json["fill"]);
  const std::optional<double> room = json["room"].number();
  if (!fill || !room) return std::nullopt;
  // The gate remembers every start for so long.
  const Seconds lag(amount(json["lag"]).value_or(0));
  return Occupancy{*fill, *room, std::min<Seconds>(lag, std::chrono::hours(1))};
}

Room room_from(const Json& json) {
  return {.state = load_state_named(json["state"].text().value_or("")),
          .load = amount(json["load"]),
          .blocked_from = amount(json["blocked_from"]),
          .budget = amount(json["budget"]),
          .budget_reason = json["budget_reason"].text().value_or(""),
          .last_budget = amount(json["last_budget"]),
          .occupancy = occupancy_from(json["occupancy"]),
          .file_pace = amount(json["file_pace"]).value_or(1),
          .is_batch = json["is_batch"].is_true(),
          .is_own_load = json["is_own_load"].is_true(),
          .is_felt = json["is_felt"].is_true()};
}

}  // namespace

std::string snapshot_path(const std::string& state_dir) { return state_dir + "/snapshot.json"; }

std::string encode_snapshot(const Snapshot& snapshot) {
  Json entries = Json::array();
  for (const SnapshotEntry& entry : snapshot) {
    const Room& room = entry.room;
    entries.push(Json::object({{"name", entry.name},
                               {"time", unix_seconds(entry.time)},
                               {"throughput", entry.throughput},
                               {"streams", entry.streams},
                               {"problem", entry.problem},
                               {"slowdown", to_json(entry.slowdowns)},
                               {"paused_steps", entry.paused_steps},
                               {"state", name_of(room.state)},
                               {"load", room.load},
                               {"blocked_from", room.blocked_from},
                               {"budget", room.budget},
                               {"budget_reason", room.budget_reason},
                               {"last_budget", room.last_budget},
                               {"occupancy", occupancy_json(room.occupancy)},
                               {"file_pace", room.file_pace},
                               {"is_batch", room.is_batch},
                               {"is_own_load", room.is_own_load},
                               {"is_felt", room.is_felt}}));
  }
  return Json::object({{"version", kVersion}, {"resources", entries}}).dump();
}

Snapshot decode_snapshot(std::string_view text) {
  Snapshot snapshot;
  for (const Json& entry : parse_versioned(text, kVersion)["resources"].items()) {
    snapshot.push_back({.name = entry["name"].text().value_or(""),
                        .time = from_unix(entry["time"].number().value_or(0)),
                        .room = room_from(entry),
                        .throughput = amount(entry["throughput"]),
                        .streams = amount(entry["streams"]),
                        .problem = entry["problem"].text().value_or(""),
                        .slowdowns = slowdowns_from(entry["slowdown"]),
                        .paused_steps = entry["paused_steps"].count<int>()});
  }
  return snapshot;
}

}  // namespace iogate
