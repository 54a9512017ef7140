#include <algorithm>
#include <map>
#include <utility>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/report/mode_tally.hpp"
#include "tools/report/report.hpp"

namespace iogate::report {
namespace {

constexpr std::size_t kChangesKept = 8;
/// Dates past this cannot be meant.
constexpr Seconds kLatestTime = std::chrono::years(3000);

struct VoTally {
  Growth started;
  Growth waited;
  int most_held = 0;
};

struct Entry {
  const Status* status;
  const ResourceStatus* resource;

  bool gate_reports() const { return has_gate(*status); }
};

Point point_of(const Entry& entry) {
  const ResourceStatus& resource = *entry.resource;
  Point point{entry.status->time.time_since_epoch(), plausible(resource.load),
              plausible(resource.throughput), plausible(resource.streams)};
  if (resource.slowdowns) {
    point.data_slowdown = plausible(resource.slowdowns->data);
    point.metadata_slowdown = plausible(resource.slowdowns->metadata);
  }
  if (!entry.gate_reports()) return point;
  point.budget = plausible(resource.usage.slots);
  point.slots_used = plausible(resource.usage.slots_used);
  point.running = resource.usage.io_running;
  (entry.status->mode == Mode::kObserve ? point.would_hold : point.held) = resource.usage.held;
  return point;
}

class Tally {
 public:
  explicit Tally(Section& section) : section_(section) {}

  /// `span` is the time for which the entry stands.
  void add(const Entry& entry, Seconds span) {
    const ResourceStatus& resource = *entry.resource;
    covered_ += span;
    if (is_overloaded(resource)) overloaded_ += span;
    if (resource.state == LoadState::kUnknown) unknown_ += span;
    ModeTally& mode = modes_[entry.status->mode];
    mode.add(*entry.status, resource, entry.gate_reports(), span);
    if (resource.high > 0) {
      section_.low = plausible(resource.low);
      section_.high = plausible(resource.high);
    }
    if (!entry.gate_reports()) return;
    // slurmctld has restarted, and its counters may have passed their old values again.
    if (entry.status->sweeps < std::exchange(sweeps_, entry.status->sweeps)) restart_counters();
    add_accounts(*entry.status, mode);
    add_vos(resource);
    mode.started += started_.add(static_cast<double>(resource.usage.started));
    mode.would_hold += would_hold_.add(static_cast<double>(resource.usage.would_hold));
    if (entry.status->mode != Mode::kObserve)
      most_held_ = std::max(most_held_, resource.usage.held);
    add_change(entry);
  }

  /// `step` is the time since the entry before, or 0 after a gap.
  void add_steering(const Entry& entry, Seconds step, Point& point) {
    const std::optional<Steered>& steered = entry.resource->steered;
    if (!steered) return;
    section_.is_measured = true;
    const auto mean = [step](Growth& growth, Seconds counter, double& sum) {
      const double more = growth.add(plausible(counter.count()).value_or(0));
      sum += more;
      return plausible(more / step.count());
    };
    ModeTally& mode = modes_[entry.status->mode];
    point.paused = mean(paused_, steered->paused_for, mode.paused);
    point.would_pause = mean(would_pause_, steered->would_pause_for, mode.would_pause);
    point.awaited = mean(waited_, steered->waited_for, mode.transfers_waited);
  }

  void finish(Track& track) {
    track.figures = {{"recorded", "Time recorded", covered_.count(), Unit::kSeconds},
                     {"overloaded", "Time overloaded", overloaded_.count(), Unit::kSeconds},
                     {"unknown", "Time with unknown load", unknown_.count(), Unit::kSeconds},
                     {"started", "IO-bound jobs started", started_.total},
                     {"most_held", "Most jobs held", most_held_},
                     {"waited", "Transfers' waits", waited_.total, Unit::kSeconds},
                     {"paused", "Steps' pauses", paused_.total, Unit::kSeconds}};
    if (const auto observing = modes_.find(Mode::kObserve); observing != modes_.end()) {
      track.figures.push_back({"would_hold", "Starts it would have held", would_hold_.total});
      track.figures.push_back(
          {"would_pause", "Pauses it would have made", would_pause_.total, Unit::kSeconds});
      track.figures.push_back(
          {"observed", "Time observing", observing->second.recorded().count(), Unit::kSeconds});
    }
    for (const auto& [name, vo] : vos_) {
      if (vo.started.total == 0 && vo.most_held == 0) continue;
      track.vos.push_back({name, vo.started.total, plausible(vo.waited.total / vo.started.total),
                           std::nullopt, vo.most_held});
    }
    for (const Mode mode : {Mode::kOff, Mode::kObserve, Mode::kEnforce}) {
      if (modes_.contains(mode)) section_.parts.push_back(modes_.at(mode).finish(mode));
    }
  }

 private:
  void restart_counters() {
    started_.last = would_hold_.last = 0;
    for (auto& [name, vo] : vos_) vo.started.last = vo.waited.last = 0;
    accounts_.emplace();
  }

  void add_accounts(const Status& status, ModeTally& mode) {
    // Only some records have them.
    if (status.accounts.empty()) return;
    std::map<std::string, AccountStatus> now;
    for (const AccountStatus& account : status.accounts) {
      now[account.name] = account;
      if (!accounts_) continue;
      AccountStatus before = (*accounts_)[account.name];
      if (account.started < before.started) before = {};
      mode.add_starts(account.name, static_cast<double>(account.started - before.started),
                      account.waited - before.waited);
    }
    accounts_ = std::move(now);
  }

  void add_vos(const ResourceStatus& resource) {
    for (const VoStatus& vo : resource.vos) {
      const auto [entry, fresh] = vos_.try_emplace(vo.name);
      VoTally& tally = entry->second;
      const auto started = static_cast<double>(vo.started);
      // The counters of a VO that turns up later began at 0, as both do after a restart.
      if ((fresh && started_.last) || started < tally.started.last.value_or(0)) {
        tally.started.last = tally.waited.last = 0;
      }
      tally.started.add(started);
      tally.waited.add(vo.waited.count());
      tally.most_held = std::max(tally.most_held, vo.held);
    }
  }

  void add_change(const Entry& entry) {
    const ResourceStatus& resource = *entry.resource;
    std::vector<BudgetChange>& changes = section_.changes;
    if (resource.note.empty() || (!changes.empty() && changes.back().reason == resource.note)) {
      return;
    }
    if (changes.size() == kChangesKept) changes.erase(changes.begin());
    changes.push_back({entry.status->time.time_since_epoch(), resource.usage.slots, resource.note});
  }

  Section& section_;
  Seconds covered_{0}, overloaded_{0}, unknown_{0};
  Growth started_, would_hold_, paused_, would_pause_, waited_;
  std::uint64_t sweeps_ = 0;
  int most_held_ = 0;
  std::map<std::string, VoTally> vos_;
  std::map<Mode, ModeTally> modes_;
  /// As the record before had them.
  std::optional<std::map<std::string, AccountStatus>> accounts_;
};

Section section_of(const std::vector<Entry>& entries) {
  Section section{entries.front().resource->name};
  section.is_storage = entries.back().resource->is_storage;
  Track track{section.name};
  std::vector<Point>& points = track.points;
  for (const Entry& entry : entries) points.push_back(point_of(entry));
  const Seconds longest = longest_step(points);
  Tally tally(section);
  Seconds before{0};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Seconds step = i + 1 < points.size() ? points[i + 1].time - points[i].time : Seconds(0);
    const Seconds span = step <= longest ? step : Seconds(0);
    tally.add(entries[i], span);
    tally.add_steering(entries[i], std::exchange(before, span), points[i]);
  }
  const auto is_felt = [](const Point& point) { return point.data_slowdown.has_value(); };
  section.is_felt = 2 * std::ranges::count_if(points, is_felt) > std::ssize(points);
  tally.finish(track);
  section.summary = fmt::format("{} records from {} to {} UTC.", points.size(),
                                utc(points.front().time), utc(points.back().time));
  section.tracks.push_back(std::move(track));
  return section;
}

/// The whole history is replayed, so that an incident is the same whatever is selected.
std::vector<Incident> incidents_in(const std::vector<Status>& history, const Selection& selection) {
  IncidentDetector detector;
  std::vector<Incident> incidents;
  for (const Status& status : history) {
    for (Incident& incident : detector.add(status)) {
      if (incident.has_ended) incidents.push_back(std::move(incident));
    }
  }
  std::ranges::move(detector.ongoing(), std::back_inserter(incidents));
  std::erase_if(incidents, [&](const Incident& incident) {
    const std::string wanted = selection.storage.value_or(incident.storage);
    return (!iequals(wanted, incident.storage) && !iequals(wanted, incident.resource)) ||
           (selection.last && incident.until < history.back().time - *selection.last);
  });
  std::ranges::stable_sort(incidents, {}, &Incident::began);
  return incidents;
}

}  // namespace

Report from_history(std::vector<Status> history, const Selection& selection) {
  std::erase_if(history, [](const Status& status) {
    const Seconds time = status.time.time_since_epoch();
    return time < Seconds(0) || time > kLatestTime || status.resources.empty();
  });
  if (history.empty()) throw Error("the history has no record of any storage element");
  std::stable_sort(history.begin(), history.end(),
                   [](const Status& left, const Status& right) { return left.time < right.time; });
  std::vector<std::string> names;
  std::map<std::string, std::vector<Entry>> entries;
  for (const Status& status : history) {
    if (selection.last && status.time < history.back().time - *selection.last) continue;
    for (const ResourceStatus& resource : status.resources) {
      std::vector<Entry>& own = entries[resource.name];
      if (own.empty()) names.push_back(resource.name);
      own.push_back({&status, &resource});
    }
  }
  Report report;
  for (const std::string& name : names) {
    if (!iequals(name, selection.storage.value_or(name))) continue;
    report.sections.push_back(section_of(entries[name]));
  }
  if (report.sections.empty()) {
    throw Error("the history has no '{}'; it has {}", printable(selection.storage.value_or("")),
                printable(join(names, ", "), 400));
  }
  report.incidents = incidents_in(history, selection);
  return report;
}

}  // namespace iogate::report
