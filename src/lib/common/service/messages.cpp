#include "common/service/messages.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/util/error.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

constexpr std::size_t kLengthBytes = 4;
/// For names of nodes, SEs and purposes, for nonces and for addresses.
constexpr std::size_t kMaxWord = 255;
/// Bounds that no real step comes near, and under which every sum and rate stays finite.
constexpr double kMaxBytes = 1e21;
constexpr double kMaxSeconds = 1e9;
constexpr double kLatestTime = 9e9;
constexpr double kMaxStreams = 1e9;
constexpr double kMaxStreamSeconds = 1e15;

/// Counters that are scaled or subtracted can come out just below zero.
Json figure(double value) { return value > 0 ? value : 0.0; }

/// JSON's reals are printed to 14 digits, which would round a long step's bytes by more than its
/// traffic in one interval.
Json byte_count(double value) {
  return value > 0 && value < 9e18 ? Json(std::llround(value)) : figure(value);
}

Json typed(std::string_view type, std::initializer_list<std::pair<std::string_view, Json>> rest) {
  Json json = Json::object({{"version", kProtocolVersion}, {"type", type}});
  for (const auto& [key, value] : rest) json.set(key, value);
  return json;
}

Json encode(const Challenge& m) { return typed("challenge", {{"nonce", m.nonce}, {"uid", m.uid}}); }
Json encode(const Welcome& m) { return typed("welcome", {{"credential", m.credential}}); }
Json encode(const Refusal& m) { return typed("refusal", {{"reason", m.reason}}); }
Json encode(const Received& /*m*/) { return typed("received", {}); }
Json encode(const ListJobs& /*m*/) { return typed("list", {}); }
Json encode(const Braking& m) { return typed("braking", {{"storage", m.storage}}); }
Json encode(const Pause& m) { return typed("pause", {{"length", m.length.count()}}); }
Json encode(const Notice& m) { return typed("notice", {{"text", m.text}}); }
Json encode(const AskRoom& /*m*/) { return typed("ask_room", {}); }
Json encode(const AskRecord& m) { return typed("ask_record", {{"question", m.question}}); }
Json encode(const RecordAnswer& m) { return typed("record", {{"answer", m.answer}}); }
Json encode(const Unknown& m) { return typed(m.type, {}); }

Json encode(const Hello& m) {
  return typed("hello", {{"purpose", m.purpose},
                         {"receiver", m.receiver},
                         {"nonce", m.nonce},
                         {"credential", m.credential}});
}

Json encode(const NodeSettings& m) {
  Json all = Json::array();
  for (const NodeSettings::Storage& storage : m.storage) {
    Json hosts = Json::array();
    for (const PeerPattern& host : storage.traffic.hosts) hosts.push(to_string(host));
    all.push(Json::object({{"name", storage.name},
                           {"mounts", storage.traffic.mounts},
                           {"hosts", hosts},
                           {"default", storage.is_default}}));
  }
  return typed("settings", {{"interval", m.interval.count()},
                            {"shortest_gap", m.shortest_gap.count()},
                            {"storage", all}});
}

Json count_of(std::optional<Seconds> time) { return time ? figure(time->count()) : Json(); }

Json encode(const Transfer& m) {
  Json locations = Json::array();
  for (const Location& location : m.locations) {
    locations.push(Json::object({{"authority", location.authority},
                                 {"host", location.host},
                                 {"port", location.port},
                                 {"addresses", location.addresses},
                                 {"path", location.path}}));
  }
  return typed("transfer", {{"storage", m.storage},
                            {"job_storage", m.job_storage},
                            {"file_host", m.file_host},
                            {"file_path", m.file_path},
                            {"streams", m.streams},
                            {"job", m.job},
                            {"account", m.account},
                            {"group", m.group},
                            {"locations", locations},
                            {"unseen_wait", count_of(m.unseen_wait)},
                            {"running", m.progress != Progress::kNotBegun},
                            {"blocked", m.progress == Progress::kBlocked},
                            {"idle", m.progress == Progress::kIdle}});
}

Json encode(const Turn& m) { return typed("turn", {{"granted", m.granted}, {"reason", m.reason}}); }

Json encode(const StreamRoom& m) {
  Json all = Json::array();
  for (const StreamRoom::Storage& storage : m.storage) {
    all.push(Json::object({{"name", storage.name}, {"obstacle", storage.obstacle}}));
  }
  return typed("room", {{"storage", all}});
}

Json to_json(const Pauses& pauses) {
  return Json::object({{"now", pauses.now}, {"total", count_of(pauses.total)}});
}

Json encode(const StepUsage& m) {
  Json all = Json::array();
  for (const Traffic& traffic : m.traffic) {
    all.push(Json::object({{"storage", traffic.storage},
                           {"read", byte_count(traffic.read_bytes)},
                           {"written", byte_count(traffic.written_bytes)},
                           {"streams", figure(traffic.stream_seconds)},
                           {"wait", figure(traffic.wait_seconds)},
                           {"now", figure(traffic.streams_now)},
                           {"requests", figure(traffic.requests)},
                           {"metadata_requests", figure(traffic.metadata_requests)},
                           {"metadata_streams", figure(traffic.metadata_seconds)}}));
  }
  return typed("step", {{"job", m.job},
                        {"step", m.step},
                        {"uid", m.uid},
                        {"node", m.node},
                        {"last", m.last},
                        {"wall", figure(m.wall.count())},
                        {"traffic", all},
                        {"can_be_paused", m.can_be_paused},
                        {"began", figure(unix_seconds(m.began))},
                        {"cpu", figure(m.cpu_seconds)},
                        {"unnamed_mounts", m.unnamed_mounts}});
}

Json encode(const JobUsage& m) {
  Json all = Json::array();
  for (const Rates& rates : m.rates) {
    all.push(Json::object({{"storage", rates.storage},
                           {"read", byte_count(rates.read_bytes_per_second)},
                           {"write", byte_count(rates.write_bytes_per_second)},
                           {"streams", figure(rates.streams)},
                           {"waiting", figure(rates.waiting)},
                           {"held", rates.slots_held},
                           {"awaited", rates.slots_awaited},
                           {"requests", figure(rates.requests_per_second)},
                           {"metadata_streams", figure(rates.metadata_streams)}}));
  }
  return typed("job", {{"job", m.job},
                       {"uid", m.uid},
                       {"measured", count_of(m.measured)},
                       {"rates", all},
                       {"paused", to_json(m.paused)},
                       {"would_pause", to_json(m.would_pause)},
                       {"ended", m.has_ended}});
}

Json encode(const EndOfList& m) {
  return typed("end", {{"interval", m.interval.count()}, {"only_own", m.only_own}});
}

double number_in(const Json& json, std::string_view key, double most, double least = 0) {
  const std::optional<double> value = json[key].number();
  if (!value || *value < least || *value > most) {
    throw Error("'{}' must be a number from {:g} to {:g}", key, least, most);
  }
  return *value;
}

std::uint32_t id_in(const Json& json, std::string_view key) {
  return static_cast<std::uint32_t>(
      number_in(json, key, std::numeric_limits<std::uint32_t>::max()));
}

Seconds interval_in(const Json& json) { return Seconds(number_in(json, "interval", 86400, 0.01)); }

std::string text_in(const Json& json, std::string_view key, std::size_t most = kMaxWord) {
  std::optional<std::string> value = json[key].text();
  if (!value || value->size() > most) throw Error("'{}' must be text of up to {} bytes", key, most);
  return std::move(*value);
}

std::optional<Seconds> seconds_in(const Json& json, std::string_view key,
                                  double most = kMaxSeconds) {
  return json[key].is_null() ? std::nullopt : std::optional(Seconds(number_in(json, key, most)));
}

Location decode_location(const Json& json) {
  constexpr double kLastPort = 65535;
  Location location{.authority = text_in(json, "authority", kMaxText),
                    .host = text_in(json, "host", kMaxText),
                    .port = static_cast<int>(number_in(json, "port", kLastPort)),
                    .path = text_in(json, "path", kMaxText)};
  for (const Json& address : json["addresses"].items()) {
    if (location.addresses.size() < kMaxLocations)
      location.addresses.push_back(address.text().value_or(""));
  }
  return location;
}

Transfer decode_transfer(const Json& json) {
  Transfer transfer{.storage = text_in(json, "storage"),
                    .job_storage = text_in(json, "job_storage"),
                    .file_host = text_in(json, "file_host", kMaxText),
                    .file_path = text_in(json, "file_path", kMaxText),
                    .streams = static_cast<int>(number_in(json, "streams", kMaxTransferStreams, 1)),
                    .account = text_in(json, "account"),
                    .unseen_wait = seconds_in(json, "unseen_wait")};
  if (!json["job"].is_null()) transfer.job = id_in(json, "job");
  if (!json["group"].is_null()) transfer.group = text_in(json, "group");
  for (const Json& location : json["locations"].items()) {
    if (transfer.locations.size() == kMaxLocations)
      throw Error("'locations' must have up to {} items", kMaxLocations);
    transfer.locations.push_back(decode_location(location));
  }
  if (json["running"].is_true()) transfer.progress = Progress::kBusy;
  if (json["blocked"].is_true()) transfer.progress = Progress::kBlocked;
  if (json["idle"].is_true()) transfer.progress = Progress::kIdle;
  return transfer;
}

Braking decode_braking(const Json& json) {
  Braking braking;
  for (const Json& name : json["storage"].items()) {
    braking.storage.push_back(name.text().value_or(""));
  }
  return braking;
}

StreamRoom decode_room(const Json& json) {
  StreamRoom room;
  for (const Json& item : json["storage"].items()) {
    room.storage.push_back({text_in(item, "name"), text_in(item, "obstacle", kMaxText)});
  }
  return room;
}

NodeSettings decode_settings(const Json& json) {
  NodeSettings settings{interval_in(json), {}};
  settings.shortest_gap =
      std::clamp(Seconds(json["shortest_gap"].number().value_or(settings.interval.count())),
                 settings.interval / 10, settings.interval);
  for (const Json& item : json["storage"].items()) {
    TrafficConfig traffic;
    for (const Json& mount : item["mounts"].items()) {
      traffic.mounts.push_back(mount.text().value_or(""));
      if (!traffic.mounts.back().starts_with('/')) throw Error("a mount is no absolute path");
    }
    for (const Json& host : item["hosts"].items()) {
      traffic.hosts.push_back(parse_peer_pattern(host.text().value_or("")));
    }
    settings.storage.push_back({text_in(item, "name"), traffic, item["default"].is_true()});
  }
  return settings;
}

StepUsage decode_step(const Json& json) {
  StepUsage usage{.job = id_in(json, "job"),
                  .step = id_in(json, "step"),
                  .uid = id_in(json, "uid"),
                  .node = text_in(json, "node"),
                  .last = json["last"].is_true(),
                  .wall = Seconds(number_in(json, "wall", kMaxSeconds)),
                  .traffic = {},
                  .can_be_paused = json["can_be_paused"].is_true(),
                  .began = from_unix(number_in(json, "began", kLatestTime)),
                  .cpu_seconds = number_in(json, "cpu", kMaxStreamSeconds)};
  for (const Json& item : json["traffic"].items()) {
    usage.traffic.push_back(
        {.storage = text_in(item, "storage"),
         .read_bytes = number_in(item, "read", kMaxBytes),
         .written_bytes = number_in(item, "written", kMaxBytes),
         .stream_seconds = number_in(item, "streams", kMaxStreamSeconds),
         .wait_seconds = number_in(item, "wait", kMaxStreamSeconds),
         .streams_now = number_in(item, "now", kMaxStreams),
         .requests = number_in(item, "requests", kMaxBytes),
         .metadata_requests = number_in(item, "metadata_requests", kMaxBytes),
         .metadata_seconds = number_in(item, "metadata_streams", kMaxStreamSeconds)});
  }
  for (const Json& mount : json["unnamed_mounts"].items()) {
    if (usage.unnamed_mounts.size() < kMaxUnnamedMounts)
      usage.unnamed_mounts.push_back(printable(mount.text().value_or(""), kMaxWord));
  }
  return usage;
}

JobUsage decode_job(const Json& json) {
  constexpr double kAny = std::numeric_limits<double>::max();
  const auto pauses = [&](std::string_view key) {
    return Pauses{json[key]["now"].is_true(), Seconds(number_in(json[key], "total", kAny))};
  };
  JobUsage usage{id_in(json, "job"),
                 id_in(json, "uid"),
                 seconds_in(json, "measured", kAny),
                 {},
                 pauses("paused"),
                 pauses("would_pause"),
                 json["ended"].is_true()};
  for (const Json& item : json["rates"].items()) {
    usage.rates.push_back({text_in(item, "storage"), number_in(item, "read", kAny),
                           number_in(item, "write", kAny), number_in(item, "streams", kAny),
                           number_in(item, "waiting", 1), item["held"].count<int>(),
                           item["awaited"].count<int>(), number_in(item, "requests", kAny),
                           number_in(item, "metadata_streams", kAny)});
  }
  return usage;
}

Message decode(std::string_view text) {
  const Json json = parse_versioned(text, kProtocolVersion);
  const std::string type = text_in(json, "type");
  const auto credential = [&] { return text_in(json, "credential", kMaxRequestBytes); };
  if (type == "step") return decode_step(json);
  if (type == "job") return decode_job(json);
  if (type == "transfer") return decode_transfer(json);
  if (type == "turn") return Turn{json["granted"].is_true(), text_in(json, "reason", kMaxText)};
  if (type == "pause") return Pause{Seconds(number_in(json, "length", kMaxSeconds))};
  if (type == "notice") return Notice{text_in(json, "text", kMaxText)};
  if (type == "braking") return decode_braking(json);
  if (type == "ask_room") return AskRoom{};
  if (type == "room") return decode_room(json);
  if (type == "settings") return decode_settings(json);
  if (type == "challenge") return Challenge{text_in(json, "nonce"), id_in(json, "uid")};
  if (type == "hello") {
    return Hello{text_in(json, "purpose"), text_in(json, "receiver"), text_in(json, "nonce"),
                 credential()};
  }
  if (type == "welcome") return Welcome{credential()};
  if (type == "refusal") return Refusal{text_in(json, "reason", kMaxRequestBytes)};
  if (type == "received") return Received{};
  if (type == "ask_record") return AskRecord{json["question"]};
  if (type == "record") return RecordAnswer{json["answer"]};
  if (type == "list") return ListJobs{};
  if (type == "end") return EndOfList{interval_in(json), json["only_own"].is_true()};
  return Unknown{type};
}

}  // namespace

std::string encode_frame(const Message& message) {
  const std::string body = std::visit([](const auto& m) { return encode(m); }, message).dump();
  std::string frame;
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(body.size() >> shift);
  return frame + body;
}

void FrameReader::append(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_.append(bytes);
}

std::optional<Message> FrameReader::next(std::size_t limit) {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (rest.size() < kLengthBytes) return std::nullopt;
  std::size_t length = 0;
  for (const char byte : rest.substr(0, kLengthBytes)) {
    length = length << 8 | static_cast<unsigned char>(byte);
  }
  if (length > limit) throw Error("a message of {} bytes is over the limit of {}", length, limit);
  if (rest.size() < kLengthBytes + length) return std::nullopt;
  taken_ += kLengthBytes + length;
  Message message = decode(rest.substr(kLengthBytes, length));
  // Connections are many and mostly idle, so none keeps a buffer.
  if (taken_ == buffer_.size()) {
    std::string().swap(buffer_);
    taken_ = 0;
  }
  return message;
}

}  // namespace iogate::service
