#include "common/state/status.hpp"

#include <array>
#include <cmath>

namespace iogate {
namespace {

constexpr int kVersion = 1;

/// Costs are single-precision, and readers should see 6.4, not 6.40000009.
double rounded(double slots) { return std::round(slots * 1000) / 1000; }

Mode mode_named(const Json& name) {
  for (const Mode mode : {Mode::kObserve, Mode::kOff}) {
    if (name.text() == name_of(mode)) return mode;
  }
  return Mode::kEnforce;
}

Json resource_json(const ResourceStatus& resource) {
  Json causes = Json::object();
  for (const auto& [cause, count] : resource.causes) causes.set(cause, count);
  Json vos = Json::array();
  for (const VoStatus& vo : resource.vos) {
    vos.push(Json::object({{"name", vo.name},
                           {"slots_used", rounded(vo.slots_used)},
                           {"held", vo.held},
                           {"started", vo.started},
                           {"waited", rounded(vo.waited.count())}}));
  }
  const Usage& usage = resource.usage;
  Json json = Json::object({{"name", resource.name},
                            {"state", resource.shown_state()},
                            {"load_state", name_of(resource.state)},
                            {"load", resource.load},
                            {"throughput", resource.throughput},
                            {"streams", resource.streams},
                            {"slowdown", to_json(resource.slowdowns)},
                            {"paused_steps", resource.paused_steps},
                            {"low", resource.low},
                            {"high", resource.high},
                            {"slots", rounded(usage.slots)},
                            {"slots_used", rounded(usage.slots_used)},
                            {"running", usage.running},
                            {"io_running", usage.io_running},
                            {"held", usage.held},
                            {"held_for_budget", usage.held_for_budget},
                            {"started", usage.started},
                            {"completed", usage.completed},
                            {"failed", usage.failed},
                            {"would_hold", usage.would_hold},
                            {"file_paced", usage.file_paced},
                            {"cluster_is_full", usage.cluster_is_full},
                            {"note", resource.note},
                            {"causes", causes},
                            {"vos", vos}});
  if (const std::optional<Steered>& steered = resource.steered) {
    json.set("steered", Json::object({{"transfers_held", steered->transfers_held},
                                      {"paused", rounded(steered->paused_for.count())},
                                      {"would_pause", rounded(steered->would_pause_for.count())},
                                      {"waited", rounded(steered->waited_for.count())}}));
  }
  return json;
}

ResourceStatus resource_from(const Json& json, bool is_storage) {
  ResourceStatus resource;
  resource.name = json["name"].text().value_or("");
  resource.is_storage = is_storage;
  resource.is_closed = json["state"].text() == "closed";
  resource.state =
      load_state_named(json[resource.is_closed ? "load_state" : "state"].text().value_or(""));
  resource.load = json["load"].number();
  resource.throughput = json["throughput"].number();
  resource.streams = json["streams"].number();
  resource.slowdowns = slowdowns_from(json["slowdown"]);
  resource.paused_steps = json["paused_steps"].count<int>();
  if (const Json steered = json["steered"]; !steered.is_null()) {
    const auto time = [&](const char* key) { return Seconds(steered[key].number().value_or(0)); };
    resource.steered = {steered["transfers_held"].count<int>(), time("paused"), time("would_pause"),
                        time("waited")};
  }
  resource.low = json["low"].number().value_or(0);
  resource.high = json["high"].number().value_or(0);
  resource.usage = {json["slots"].number().value_or(0),
                    json["slots_used"].number().value_or(0),
                    json["running"].count<int>(),
                    json["held"].count<int>(),
                    json["held_for_budget"].count<int>(),
                    json["started"].count<std::uint64_t>(),
                    json["completed"].count<std::uint64_t>(),
                    json["failed"].count<std::uint64_t>(),
                    json["would_hold"].count<std::uint64_t>(),
                    json["file_paced"].count<std::uint64_t>(),
                    json["cluster_is_full"].is_true()};
  // The history of 0.1.0 may have only the count of all running jobs.
  resource.usage.io_running =
      json[json["io_running"].is_null() ? "running" : "io_running"].count<int>();
  resource.note = json["note"].text().value_or("");
  for (const auto& [cause, count] : json["causes"].members()) {
    resource.causes.emplace_back(cause, count.count<int>());
  }
  for (const Json& vo : json["vos"].items()) {
    resource.vos.push_back({vo["name"].text().value_or(""), vo["slots_used"].number().value_or(0),
                            vo["held"].count<int>(), vo["started"].count<std::uint64_t>(),
                            Seconds(vo["waited"].number().value_or(0))});
  }
  return resource;
}

}  // namespace

std::string_view ResourceStatus::shown_state() const {
  return is_closed ? "closed" : name_of(state);
}

std::string status_path(const std::string& state_dir) { return state_dir + "/status.json"; }

Json to_json(const Status& status) {
  Json storage = Json::array();
  Json others = Json::array();
  for (const ResourceStatus& resource : status.resources) {
    (resource.is_storage ? storage : others).push(resource_json(resource));
  }
  Json accounts = Json::array();
  for (const AccountStatus& account : status.accounts) {
    accounts.push(Json::object({{"name", account.name},
                                {"started", account.started},
                                {"waited", rounded(account.waited.count())}}));
  }
  return Json::object({{"version", kVersion},
                       {"time", unix_seconds(status.time)},
                       {"mode", name_of(status.mode)},
                       {"problem", status.problem},
                       {"warnings", status.warnings},
                       {"nodes", status.nodes ? to_json(*status.nodes) : Json()},
                       {"cpus", status.cpus},
                       {"busy_cpus", status.busy_cpus},
                       {"accounts", accounts},
                       {"storage", storage},
                       {"resources", others},
                       {"sweeps", status.sweeps},
                       {"sweep_seconds", status.sweep_time.count()},
                       {"longest_lock_seconds", status.longest_lock.count()}});
}

Status decode_status(std::string_view text) {
  const Json json = parse_versioned(text, kVersion);
  Status status;
  status.time = from_unix(json["time"].number().value_or(0));
  status.mode = mode_named(json["mode"]);
  status.problem = json["problem"].text().value_or("");
  for (const Json& item : json["storage"].items()) {
    status.resources.push_back(resource_from(item, true));
  }
  for (const Json& item : json["resources"].items()) {
    status.resources.push_back(resource_from(item, false));
  }
  for (const Json& item : json["accounts"].items()) {
    status.accounts.push_back({item["name"].text().value_or(""),
                               item["started"].count<std::uint64_t>(),
                               Seconds(item["waited"].number().value_or(0))});
  }
  for (const Json& item : json["warnings"].items())
    status.warnings.push_back(item.text().value_or(""));
  if (!json["nodes"].is_null()) status.nodes = coverage_from(json["nodes"]);
  status.cpus = json["cpus"].count<std::uint64_t>();
  status.busy_cpus = json["busy_cpus"].count<std::uint64_t>();
  status.sweeps = json["sweeps"].count<std::uint64_t>();
  status.sweep_time = Seconds(json["sweep_seconds"].number().value_or(0));
  status.longest_lock = Seconds(json["longest_lock_seconds"].number().value_or(0));
  return status;
}

}  // namespace iogate
