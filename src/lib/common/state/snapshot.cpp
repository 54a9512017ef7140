#include "common/state/snapshot.hpp"

#include "common/util/json.hpp"

namespace iogate {
namespace {
constexpr int kVersion = 1;

std::optional<double> amount(const Json& value) {
  const std::optional<double> number = value.number();
  return number && *number >= 0 ? number : std::nullopt;
}

Json to_json(const std::optional<Occupancy>& occupancy) {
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

}  // namespace

std::string snapshot_path(const std::string& state_dir) { return state_dir + "/snapshot.json"; }

std::string encode_snapshot(const Snapshot& snapshot) {
  Json entries = Json::array();
  for (const SnapshotEntry& entry : snapshot) {
    entries.push(Json::object({{"name", entry.name},
                               {"time", unix_seconds(entry.time)},
                               {"load", entry.load},
                               {"throughput", entry.throughput},
                               {"streams", entry.streams},
                               {"budget", entry.budget},
                               {"budget_reason", entry.budget_reason},
                               {"problem", entry.problem},
                               {"file_pace", entry.file_pace},
                               {"occupancy", to_json(entry.occupancy)}}));
  }
  return Json::object({{"version", kVersion}, {"resources", entries}}).dump();
}

Snapshot decode_snapshot(std::string_view text) {
  Snapshot snapshot;
  for (const Json& entry : parse_versioned(text, kVersion)["resources"].items()) {
    snapshot.push_back({entry["name"].text().value_or(""),
                        from_unix(entry["time"].number().value_or(0)), amount(entry["load"]),
                        amount(entry["throughput"]), amount(entry["streams"]),
                        amount(entry["budget"]), entry["budget_reason"].text().value_or(""),
                        entry["problem"].text().value_or(""), amount(entry["file_pace"]),
                        occupancy_from(entry["occupancy"])});
  }
  return snapshot;
}

}  // namespace iogate
