#include "monitor/publish/incidents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "common/util/quantile.hpp"
#include "monitor/slowdown/felt.hpp"

namespace iogate {
namespace {

/// Fewer troubled records than this are a blip.
constexpr int kRecordsToBegin = 3;
/// An incident ends after so many quiet records, or twice its longest lull if that is more.
constexpr int kRecordsToEnd = 12;
/// An incident that follows another within so many records counts that time as a lull. So even a
/// slow flicker makes only two incidents.
constexpr int kLongestLull = 120;
/// A step between records is a gap if it is longer than this, and far longer than the one before.
constexpr Seconds kShortestGap = std::chrono::minutes(5);

/// Full transfer slots take the load up to this multiple of High.
constexpr double kFullSlots = 1.1;
/// Records have slowdowns to two decimals.
constexpr double kRounding = 0.011;
/// The cluster accounts for an overload with this part of all clients' streams, in this part of the
/// records.
constexpr double kTellingPart = 1.0 / 3;
/// A culprit has this part of the cluster's streams.
constexpr double kLeastShare = 0.2;
/// Streams that a user already had in the calm weigh only this much. Otherwise a steady reader
/// would be blamed beside a storm that the brake keeps small.
constexpr double kWeightOfUsual = 0.2;

constexpr std::string_view kMetadataSuffix = ".metadata";

double rounded(double value) { return std::round(value * 100) / 100; }

bool stems_from(double load, double slowdown) { return std::abs(load + 1 - slowdown) < kRounding; }

void add_to(Incident::Response& sum, const Incident::Response& more) {
  sum.most_held = std::max(sum.most_held, more.most_held);
  sum.waited += more.waited;
  sum.paused += more.paused;
  sum.most_would_hold = std::max(sum.most_would_hold, more.most_would_hold);
  sum.starts_would_hold += more.starts_would_hold;
  sum.would_pause += more.would_pause;
}

Json to_json(Work work) {
  if (work == Work::kAny) return {};
  return work == Work::kData ? "data" : "metadata";
}

std::string_view name_of(Incident::Origin origin) {
  constexpr std::array<std::string_view, 3> kNames{"unknown", "cluster", "elsewhere"};
  return kNames.at(static_cast<std::size_t>(origin));
}

Json users_json(const Incident& incident, const NameOfUser& name_of_user) {
  Json users = Json::array();
  for (const Culprit& culprit : culprits_of(incident)) {
    users.push(Json::object({{"name", name_of_user(culprit.uid)},
                             {"uid", culprit.uid},
                             {"share", rounded(culprit.share)}}));
  }
  return users;
}

}  // namespace

double part_for(Work work, double all, double metadata) {
  if (work == Work::kAny) return all;
  return work == Work::kMetadata ? metadata : std::max(all - metadata, 0.0);
}

std::optional<MeasuredWork> measured_work(const Config& config, const std::string& name,
                                          Work work) {
  const std::optional<ResourceId> id = config.find_resource(name);
  if (!id || config.resources[*id].is_storage()) return MeasuredWork{name, work};
  const std::optional<ResourceId> storage = config.resources[*id].metadata_of;
  if (!storage) return std::nullopt;
  return MeasuredWork{config.resources[*storage].name, Work::kMetadata};
}

std::vector<Culprit> culprits_of(const Incident& incident) {
  if (incident.origin != Incident::Origin::kCluster || !incident.use) return {};
  const Incident::Use& use = *incident.use;
  double total = use.others;
  for (const auto& [uid, amount] : use.users) total += amount;
  std::multimap<double, Culprit, std::greater<>> by_weight;
  for (const auto& [uid, amount] : use.users) {
    if (amount <= 0 || amount < kLeastShare * total) continue;
    const double usual = use.usual.contains(uid) ? std::min(use.usual.at(uid), amount) : 0;
    by_weight.emplace(amount - usual + kWeightOfUsual * usual, Culprit{uid, amount / total});
  }
  std::vector<Culprit> culprits;
  for (const auto& [weight, culprit] : by_weight) {
    if (weight >= by_weight.begin()->first / 2) culprits.push_back(culprit);
  }
  return culprits;
}

std::string symptom_of(const Incident& incident) {
  if (incident.slowdown >= kClearSlowdown) {
    Slowdowns slowdowns;
    (incident.work == Work::kMetadata ? slowdowns.metadata : slowdowns.data) = *incident.slowdown;
    return describe(slowdowns);
  }
  return incident.load ? fmt::format("load {:.3g}", *incident.load) : "overloaded";
}

Json to_json(const Incident& incident, const NameOfUser& name_of_user) {
  const Incident::Response& response = incident.response;
  return Json::object({{"storage", incident.storage},
                       {"resource", incident.resource},
                       {"began", unix_seconds(incident.began)},
                       {"ended", incident.has_ended ? Json(unix_seconds(incident.until)) : Json()},
                       {"seconds", rounded(incident.length().count())},
                       {"recovered", incident.has_recovered},
                       {"symptom", symptom_of(incident)},
                       {"work", to_json(incident.work)},
                       {"slowdown", incident.slowdown ? Json(rounded(*incident.slowdown)) : Json()},
                       {"load", incident.load ? Json(rounded(*incident.load)) : Json()},
                       {"origin", name_of(incident.origin)},
                       {"users", users_json(incident, name_of_user)},
                       {"mode", name_of(incident.mode)},
                       {"most_held", response.most_held},
                       {"waited_seconds", rounded(response.waited.count())},
                       {"paused_seconds", rounded(response.paused.count())},
                       {"most_would_hold", response.most_would_hold},
                       {"starts_would_hold", std::llround(response.starts_would_hold)},
                       {"would_pause_seconds", rounded(response.would_pause.count())}});
}

bool is_overloaded(const ResourceStatus& resource) {
  const bool has_full_slots = resource.steered && resource.steered->transfers_held > 0 &&
                              resource.load < kFullSlots * resource.high;
  return resource.state == LoadState::kOverloaded && !has_full_slots;
}

std::vector<Incident> IncidentDetector::add(const Status& status, const Users& users) {
  std::vector<Incident> news;
  if (follows_gap(status.time)) {
    for (auto& [name, watch] : watches_) watch.close(news);
    watches_.clear();
  }
  ++records_;
  for (const ResourceStatus& resource : status.resources) {
    Watch& watch = watches_[resource.name];
    watch.seen_in = records_;
    watch.slowdowns = resource.slowdowns;
    watch.open_streams = resource.streams.value_or(0);
    watch.add(reading_of(status, resource), users, news);
  }
  for (auto& [name, watch] : watches_) {
    if (watch.seen_in != records_) watch.miss(news);
  }
  return news;
}

std::vector<Incident> IncidentDetector::ongoing() const {
  std::vector<Incident> all;
  for (const auto& [name, watch] : watches_) {
    if (const Incident* incident = watch.ongoing()) all.push_back(*incident);
  }
  return all;
}

bool IncidentDetector::follows_gap(WallTime time) {
  const std::optional<WallTime> before = std::exchange(latest_, time);
  if (!before) return false;
  const Seconds step = time - *before;
  const Seconds usual = std::exchange(step_, step).value_or(step);
  return step > std::max(kShortestGap, kRecordsToEnd * usual);
}

IncidentDetector::Reading IncidentDetector::reading_of(const Status& status,
                                                       const ResourceStatus& resource) const {
  Reading reading{status, resource, resource.name};
  if (!resource.load) return reading;
  if (const std::optional<Slowdowns>& felt = resource.slowdowns) {
    // The load is of the data alone if the look-ups have a resource of their own.
    const bool is_data = stems_from(*resource.load, felt->data) || felt->data >= felt->metadata;
    reading.work = is_data ? Work::kData : Work::kMetadata;
    reading.slowdown = is_data ? felt->data : felt->metadata;
  } else if (resource.name.ends_with(kMetadataSuffix)) {
    // Its SE comes before it in the record.
    const auto storage =
        watches_.find(resource.name.substr(0, resource.name.size() - kMetadataSuffix.size()));
    if (storage == watches_.end() || !storage->second.slowdowns) return reading;
    const double slowdown = storage->second.slowdowns->metadata;
    reading.storage = storage->first;
    reading.work = Work::kMetadata;
    reading.data_streams = storage->second.open_streams;
    if (stems_from(*resource.load, slowdown)) reading.slowdown = slowdown;
  }
  return reading;
}

void IncidentDetector::Watch::add(const Reading& reading, const Users& users,
                                  std::vector<Incident>& news) {
  const Incident::Response response = response_in(reading);
  const bool is_high = is_overloaded(reading.resource);
  if (is_high) {
    note_overload(reading, users);
  } else if (reading.resource.state != LoadState::kUnknown) {
    note_calm(reading, users);
  }
  // An admin who begins to enforce after a storm has done nothing to that storm.
  if (open_ && reading.status.mode == open_->incident.mode)
    add_to(open_->incident.response, response);
  if (!is_high && !(open_ && response.paused > Seconds(0))) return miss(news);

  open_->longest_lull = std::max(open_->longest_lull, std::exchange(quiet_, 0));
  if (++open_->troubled == kRecordsToBegin) {
    if (since_incident_) open_->longest_lull = std::max(open_->longest_lull, *since_incident_);
    news.push_back(open_->incident);
  }
  if (ongoing() != nullptr) since_incident_ = 0;
}

void IncidentDetector::Watch::miss(std::vector<Incident>& news) {
  if (since_incident_ && ++*since_incident_ > kLongestLull) since_incident_.reset();
  if (!open_) return;
  const int lull = ongoing() != nullptr ? std::min(open_->longest_lull, kLongestLull) : 0;
  if (++quiet_ >= std::max(kRecordsToEnd, 2 * lull)) close(news);
}

void IncidentDetector::Watch::close(std::vector<Incident>& news) {
  if (ongoing() != nullptr) {
    open_->incident.has_ended = true;
    // What this one's culprit did must not pass for usual in the next.
    for (Calm& calm : calms_) calm.time = open_->incident.until;
    news.push_back(std::move(open_->incident));
  }
  open_.reset();
  quiet_ = 0;
}

const Incident* IncidentDetector::Watch::ongoing() const {
  return open_ && open_->troubled >= kRecordsToBegin ? &open_->incident : nullptr;
}

/// What iogate has done since the record before.
Incident::Response IncidentDetector::Watch::response_in(const Reading& reading) {
  Incident::Response response;
  if (const std::optional<Steered>& steered = reading.resource.steered) {
    response.waited = Seconds(waited_.add(steered->waited_for.count()));
    response.paused = Seconds(paused_.add(steered->paused_for.count()));
    response.would_pause = Seconds(would_pause_.add(steered->would_pause_for.count()));
  }
  if (!has_gate(reading.status)) return response;
  const Usage& usage = reading.resource.usage;
  response.starts_would_hold = would_hold_.add(static_cast<double>(usage.would_hold));
  (reading.status.mode == Mode::kObserve ? response.most_would_hold : response.most_held) =
      usage.held;
  return response;
}

void IncidentDetector::Watch::note_calm(const Reading& reading, const Users& users) {
  if (open_) {
    if (!std::exchange(open_->incident.has_recovered, true))
      open_->incident.until = std::max(open_->incident.until, reading.status.time);
    return;
  }
  const ResourceStatus& resource = reading.resource;
  if (reading.slowdown ? *reading.slowdown >= kClearSlowdown : !has_gate(reading.status)) return;
  if (calms_.size() == kRecordsToEnd) calms_.erase(calms_.begin());
  Calm& calm = calms_.emplace_back(
      Calm{reading.status.time, reading.own_streams(), reading.data_streams, reading.work});
  if (users) calm.users = users(reading.storage, reading.work).value_or(ByUser{});
  calm_budget_ = resource.usage.slots;
}

void IncidentDetector::Watch::open(const Reading& reading) {
  open_ = Open{{reading.resource.name, reading.storage, reading.status.time, reading.status.time}};
  open_->incident.calm_since = calms_.empty() ? reading.status.time : calms_.front().time;
  for (const Calm& calm : calms_) {
    if (calm.work != reading.work) continue;
    for (const auto& [uid, streams] : calm.users)
      open_->usual[uid] += streams / static_cast<double>(calms_.size());
  }
}

void IncidentDetector::Watch::note_overload(const Reading& reading, const Users& users) {
  const ResourceStatus& resource = reading.resource;
  if (!open_) open(reading);
  Incident& incident = open_->incident;
  incident.has_recovered = false;
  incident.until = std::max(incident.until, reading.status.time);
  incident.mode = reading.status.mode;
  if (resource.load > incident.load) {
    incident.storage = reading.storage;
    incident.work = reading.work;
    incident.load = resource.load;
    incident.slowdown = reading.slowdown;
    incident.streams = reading.own_streams();
  }
  if (const std::optional<bool> is_own = is_own_load(reading)) {
    ++open_->judged;
    if (*is_own) ++open_->own;
    incident.origin = open_->own >= kTellingPart * open_->judged ? Incident::Origin::kCluster
                                                                 : Incident::Origin::kElsewhere;
  }
  if (!users) return;
  if (const std::optional<ByUser> now = users(reading.storage, reading.work)) {
    if (!incident.use) incident.use = Incident::Use{};
    for (const auto& [uid, streams] : *now) incident.use->users[uid] += streams;
    for (const auto& [uid, streams] : open_->usual) incident.use->usual[uid] += streams;
  }
}

/// Empty if the record cannot tell.
std::optional<bool> IncidentDetector::Watch::is_own_load(const Reading& reading) const {
  const ResourceStatus& resource = reading.resource;
  const double own = reading.own_streams();
  if (!reading.slowdown) {
    if (!has_gate(reading.status) || (resource.is_storage && !resource.steered))
      return std::nullopt;
    if (resource.streams > 0) return own >= kTellingPart * *resource.streams;
    // A controller lowers the budget whoever causes the load.
    if (own >= kOverfull * std::max({calm_budget_, resource.usage.slots, 1.0})) return true;
  }
  const auto has_grown = [this](double now, double Calm::*before) -> std::optional<bool> {
    if (now <= slowdown::kFewStreams) return false;
    if (calms_.empty()) return std::nullopt;
    return now >= kOverfull * quantile(calms_, 0.5, before).*before;
  };
  const std::optional<bool> is_own = has_grown(own, &Calm::streams);
  // Look-ups queue behind data where both share a link or a disk, and nothing says whether they do.
  const bool may_be_data = has_grown(reading.data_streams, &Calm::data_streams) != false;
  return is_own == false && may_be_data ? std::nullopt : is_own;
}

}  // namespace iogate
