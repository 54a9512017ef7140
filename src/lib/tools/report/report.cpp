#include "tools/report/report.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/quantile.hpp"

namespace iogate::report {
namespace {

constexpr std::size_t kMostContenders = 8;

std::optional<double> figure(const Json& json) { return plausible(json.number()); }

Track track_of(const Json& contender) {
  Track track{contender["name"].text().value_or("unnamed")};
  if (const std::optional<double> count = figure(contender["licences"])) {
    track.name += fmt::format(" ({:g})", *count);
  }
  for (const Json& sample : contender["series"].items()) {
    const std::optional<double> time = figure(sample["time"]);
    if (!time || (!track.points.empty() && Seconds(*time) < track.points.back().time)) continue;
    track.points.push_back({Seconds(*time), figure(sample["load"]), figure(sample["throughput"]),
                            figure(sample["streams"]), figure(sample["budget"]),
                            figure(sample["slots_used"]), figure(sample["running"]),
                            figure(sample["held"])});
  }
  const Json waits = contender["waits"];
  track.figures = {
      {"makespan", "Makespan", figure(contender["makespan"]), Unit::kSeconds},
      {"overloaded", "Time overloaded", figure(contender["overloaded"]), Unit::kSeconds},
      {"cpu_use", "CPU use", figure(contender["cpu_use"]), Unit::kPart},
      {"mean_wait", "Mean wait", figure(waits["mean"]), Unit::kSeconds},
      {"longest_wait", "Longest wait", figure(waits["longest"]), Unit::kSeconds}};
  for (const Json& vo : contender["vo_waits"].items()) {
    track.vos.push_back({vo["vo"].text().value_or(""), figure(vo["jobs"]).value_or(0),
                         figure(vo["mean"]), figure(vo["longest"])});
  }
  return track;
}

Json to_json(const Track& track) {
  Json json = Json::object({{"name", track.name}});
  for (const Figure& entry : track.figures) json.set(entry.key, entry.value);
  Json vos = Json::array();
  for (const VoWait& vo : track.vos) {
    vos.push(Json::object({{"name", vo.name},
                           {"jobs", static_cast<std::uint64_t>(vo.jobs)},
                           {"mean_wait", vo.mean},
                           {"longest_wait", vo.longest},
                           {"most_held", vo.most_held}}));
  }
  json.set("vos", vos);
  return json;
}

Json to_json(const std::vector<Part>& parts) {
  Json modes = Json::object();
  for (const Part& part : parts) {
    Json json = Json::object({{"accounts", Json::array()}});
    for (const Figure& entry : part.figures) json.set(entry.key, entry.value);
    for (const VoWait& account : part.accounts) {
      json["accounts"].push(Json::object({{"name", account.name},
                                          {"jobs", static_cast<std::uint64_t>(account.jobs)},
                                          {"mean_wait", account.mean}}));
    }
    modes.set(name_of(part.mode), json);
  }
  return modes;
}

}  // namespace

std::optional<double> plausible(std::optional<double> value) {
  return value >= 0 && value < 1e18 ? value : std::nullopt;
}

Seconds longest_step(const std::vector<Point>& points) {
  std::vector<Seconds> steps;
  for (std::size_t i = 1; i < points.size(); ++i) {
    steps.push_back(points[i].time - points[i - 1].time);
  }
  if (steps.empty()) return {};
  return 5 * quantile(std::move(steps), 0.75);
}

Report from_simulation(std::string_view text) {
  const Json json = parse_versioned(text, 1);
  const std::vector<Json> contenders = json["contenders"].items();
  if (contenders.empty() || contenders.size() > kMostContenders) {
    throw Error("it does not hold the contenders of one run");
  }
  Section section{json["scenario"].text().value_or("simulation")};
  section.summary = fmt::format(
      "{} jobs on {} cores, seed {}. The storage is a model that peaks at {} with {} open streams.",
      json["jobs"].count<std::uint64_t>(),
      json["cores"].count<int>() * std::max<std::int64_t>(json["clusters"].count<int>(), 1),
      json["seed"].count<std::uint64_t>(), shown(figure(json["peak_throughput"]), Unit::kRate),
      shown(figure(json["optimum_streams"]), Unit::kNumber));
  for (const Json& contender : contenders) section.tracks.push_back(track_of(contender));
  return {true, {std::move(section)}};
}

Json to_json(const Report& report) {
  Json tracks = Json::array();
  for (const Section& section : report.sections) {
    for (const Track& track : section.tracks) {
      Json json = to_json(track);
      if (!report.simulated) json.set("modes", to_json(section.parts));
      tracks.push(json);
    }
  }
  if (report.simulated)
    return Json::object({{"version", 1}, {"source", "simulation"}, {"contenders", tracks}});
  Json incidents = Json::array();
  for (const Incident& incident : report.incidents)
    incidents.push(to_json(incident, [&](std::uint32_t uid) { return report.names.at(uid); }));
  return Json::object(
      {{"version", 1}, {"source", "history"}, {"incidents", incidents}, {"storage", tracks}});
}

}  // namespace iogate::report
