#include "monitor/usage/measurement.hpp"

#include <algorithm>
#include <array>

#include "common/util/error.hpp"

namespace iogate {
namespace {

constexpr int kReportVersion = 1;
constexpr std::string_view kReportStart = "#iogate-usage\n";
constexpr std::size_t kMaxReportBytes = 4096;
constexpr std::array<std::string_view, 6> kEvidence{"none",     "cgroup",  "processes",
                                                    "syscalls", "sockets", "samples"};

double amount(const Json& json, std::string_view key) {
  // Far above any real figure, and far enough below infinity for any sum.
  constexpr double kMost = 1e24;
  const double value = json[key].number().value_or(-1);
  if (value < 0 || value > kMost) throw Error("a measurement has no valid {}", key);
  return value;
}

Evidence evidence_from(const Json& name) {
  const auto* found = std::find(kEvidence.begin(), kEvidence.end(), name.text());
  return found == kEvidence.end() ? Evidence::kNone
                                  : static_cast<Evidence>(found - kEvidence.begin());
}

std::optional<StorageUse> storage_from(const Json& json) {
  if (json["stream_seconds"].is_null()) return std::nullopt;
  return StorageUse{amount(json, "storage_bytes"), amount(json, "stream_seconds")};
}

}  // namespace

std::string_view name_of(Evidence evidence) {
  return kEvidence.at(static_cast<std::size_t>(evidence));
}

void Figure::add(const Figure& other) {
  if (other.value > value || evidence == Evidence::kNone) evidence = other.evidence;
  value += other.value;
}

void StorageUse::add(const StorageUse& other) {
  bytes += other.bytes;
  stream_seconds += other.stream_seconds;
}

void Measurement::add(const Measurement& other) {
  wall = std::max(wall, other.wall);
  cpu_seconds.add(other.cpu_seconds);
  io_bytes.add(other.io_bytes);
  wait_seconds.add(other.wait_seconds);
  paused = std::max(paused, other.paused);
  if (!other.storage) storage.reset();
  if (storage) storage->add(*other.storage);
}

Json to_json(const Measurement& measurement) {
  Json json = Json::object(
      {{"wall_seconds", measurement.wall.count()},
       {"cpu_seconds", measurement.cpu_seconds.value},
       {"io_bytes", measurement.io_bytes.value},
       {"io_wait_seconds", measurement.wait_seconds.value},
       {"evidence", Json::object({{"cpu", name_of(measurement.cpu_seconds.evidence)},
                                  {"bytes", name_of(measurement.io_bytes.evidence)},
                                  {"wait", name_of(measurement.wait_seconds.evidence)}})}});
  // Earlier releases pass over these members, so they need no new version.
  if (measurement.storage) {
    json.set("storage_bytes", measurement.storage->bytes);
    json.set("stream_seconds", measurement.storage->stream_seconds);
  }
  if (measurement.paused > Seconds(0)) json.set("paused_seconds", measurement.paused.count());
  return json;
}

Measurement measurement_from(const Json& json) {
  const Json evidence = json["evidence"];
  return {Seconds(amount(json, "wall_seconds")),
          {amount(json, "cpu_seconds"), evidence_from(evidence["cpu"])},
          {amount(json, "io_bytes"), evidence_from(evidence["bytes"])},
          {amount(json, "io_wait_seconds"), evidence_from(evidence["wait"])},
          storage_from(json),
          Seconds(json["paused_seconds"].is_null() ? 0 : amount(json, "paused_seconds"))};
}

bool is_report(std::string_view text) { return text.starts_with(kReportStart); }

std::string encode_report(const StepReport& report) {
  Json json = to_json(report.used);
  json.set("version", kReportVersion);
  json.set("batch", report.batch);
  return std::string(kReportStart) + json.dump();
}

StepReport decode_report(std::string_view text) {
  if (!is_report(text)) throw Error("not a usage report");
  if (text.size() > kMaxReportBytes) {
    throw Error("a usage report is larger than the limit of {} bytes", kMaxReportBytes);
  }
  const Json json = parse_versioned(text.substr(kReportStart.size()), kReportVersion);
  return {measurement_from(json), json["batch"].is_true()};
}

}  // namespace iogate
