#include "tools/report/story.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::report {
namespace {

constexpr std::size_t kMostIncidents = 20;
/// So many users are fetched, since those who matter need not be the heaviest in all.
constexpr int kUsersAsked = 40;
/// The chart's time is cut into no more parts than this, and none is shorter than that.
constexpr double kMostParts = 336;
constexpr Seconds kShortestPart{10};

/// The style sheet's colours.
constexpr std::array<std::size_t, 6> kUserColours{0, 2, 3, 4, 5, 6};
constexpr std::size_t kGrey = 1;
constexpr std::size_t kInk = 7;
constexpr std::size_t kRed = 8;

/// The longest, by their index, and the latest first.
std::vector<std::size_t> shown_incidents(const std::vector<Incident>& incidents) {
  std::vector<std::size_t> chosen(incidents.size());
  std::iota(chosen.rbegin(), chosen.rend(), 0);
  std::ranges::stable_sort(chosen, std::greater(),
                           [&](std::size_t index) { return incidents[index].length(); });
  chosen.resize(std::min(chosen.size(), kMostIncidents));
  std::ranges::sort(chosen, std::greater());
  return chosen;
}

/// The record has a job that has ended at once, but one that runs only within a minute. So a young
/// incident must not be put down to the few jobs that it has so far.
bool lacks_running_jobs(const Incident& incident, const Incident::Use& use) {
  constexpr Seconds kYouth = std::chrono::minutes(2);
  constexpr double kLeastPart = 0.25;
  if (incident.has_ended || incident.length() > kYouth) return false;
  double recorded = use.others;
  for (const auto& [uid, stream_seconds] : use.users) recorded += stream_seconds;
  return recorded < kLeastPart * incident.streams * incident.length().count();
}

class UserFinder {
 public:
  UserFinder(Report& report, const Config& config, const AskRecord& ask, const NameOfUser& name)
      : report_(report), config_(config), ask_(ask), name_of_user_(name) {}

  void add_to(Incident& incident) {
    const std::optional<MeasuredWork> measured =
        measured_work(config_, incident.storage, incident.work);
    if (incident.origin != Incident::Origin::kCluster || !measured) return;
    Incident::Use use = use_of(*measured, incident.began, incident.until);
    if (use.users.empty() || lacks_running_jobs(incident, use)) return;
    const WallTime since = incident.calm_since;
    for (const auto& [uid, amount] : use_of(*measured, since, incident.began).users)
      use.usual[uid] = amount * (incident.length() / (incident.began - since));
    incident.use = std::move(use);
    for (const Culprit& culprit : culprits_of(incident)) {
      report_.names[culprit.uid] = name_of_user_(culprit.uid);
      culprits_[measured->storage].insert(culprit.uid);
    }
  }

  void add_to(Section& section) {
    const TimeSpan span = span_of(section, true);
    if (!section.is_measured || span.until <= span.from) return;
    const double parts = std::min(std::ceil((span.until - span.from) / kShortestPart), kMostParts);
    UseByUser answer = ask({.storage = section.name,
                            .since = WallTime(span.from),
                            .until = WallTime(span.until),
                            .parts = static_cast<int>(parts),
                            .most_users = kUsersAsked});
    // A short storm is little of a week's use, and yet its user belongs in the chart.
    const std::set<std::uint32_t>& culprits = culprits_[section.name];
    std::stable_partition(answer.users.begin(), answer.users.end(),
                          [&](const UseByUser::User& user) { return culprits.contains(user.uid); });
    std::vector<double>& rest = answer.others.streams;
    rest.resize(static_cast<std::size_t>(parts));
    for (UseByUser::User& user : answer.users) {
      user.streams.resize(rest.size());
      if (section.users.size() < kUserColours.size()) {
        section.users.push_back({name_of_user_(user.uid), std::move(user.streams)});
      } else {
        std::ranges::transform(rest, user.streams, rest.begin(), std::plus());
      }
    }
    if (std::ranges::max(rest) > 0) section.users.push_back({"", std::move(rest)});
  }

 private:
  /// In stream-seconds.
  Incident::Use use_of(const MeasuredWork& measured, WallTime since, WallTime until) {
    if (until <= since) return {};
    const UseByUser answer = ask({.storage = measured.storage,
                                  .since = since,
                                  .until = until,
                                  .most_users = kUsersAsked,
                                  .by_metadata = measured.work == Work::kMetadata});
    // Among the reader's own jobs, the reader would always be the heaviest.
    if (answer.only_own) return {};
    const auto amount = [&](const UseByUser::User& user) {
      return part_for(measured.work, user.stream_seconds, user.metadata_seconds);
    };
    Incident::Use use{.others = amount(answer.others)};
    for (const UseByUser::User& user : answer.users) use.users[user.uid] = amount(user);
    return use;
  }

  UseByUser ask(const UseByUserQuestion& question) {
    UseByUser answer = ask_(question);
    if (answer.only_own) report_.users_note = "PrivateData lets you see only your own jobs.";
    return answer;
  }

  Report& report_;
  const Config& config_;
  const AskRecord& ask_;
  const NameOfUser& name_of_user_;
  /// By SE.
  std::map<std::string, std::set<std::uint32_t>> culprits_;
};

std::string time_text(Seconds time) { return shown(time.count(), Unit::kSeconds); }

std::string cause_html(const Report& report, const Incident& incident) {
  if (incident.origin == Incident::Origin::kUnknown) return "Not known";
  if (incident.origin == Incident::Origin::kElsewhere)
    return "Something else<small>The cluster's jobs do not account for it</small>";
  if (!incident.use) return "This cluster's jobs";
  std::vector<std::string> users;
  for (const Culprit& culprit : culprits_of(incident)) {
    users.push_back(fmt::format("<b>{}</b><small>{:.0f}% of the cluster's streams</small>",
                                escaped(report.names.at(culprit.uid), 40), 100 * culprit.share));
  }
  return users.empty() ? "Many users together" : join(users, "");
}

std::string response_html(const Incident& incident) {
  const Incident::Response& did = incident.response;
  std::vector<std::string> lines;
  if (did.most_held > 0) lines.push_back("Held up to " + counted(did.most_held, "job"));
  if (did.waited > Seconds(0))
    lines.push_back(fmt::format("Kept transfers waiting for {} in all", time_text(did.waited)));
  if (did.paused > Seconds(0))
    lines.push_back(fmt::format("The brake paused steps for {} in all", time_text(did.paused)));
  if (did.most_would_hold > 0)
    lines.push_back("Would have held up to " + counted(did.most_would_hold, "job"));
  if (did.starts_would_hold > 0)
    lines.push_back("Would have delayed " + counted(did.starts_would_hold, "start"));
  if (did.would_pause > Seconds(0))
    lines.push_back("The brake would have paused steps for " + time_text(did.would_pause) +
                    " in all");
  std::string html = lines.empty() ? "Held no job" : join(lines, "<br>");
  if (incident.mode != Mode::kEnforce)
    html += fmt::format("<small>Mode {}</small>", name_of(incident.mode));
  return html;
}

std::string end_html(const Incident& incident) {
  const std::string length = time_text(incident.length());
  if (incident.has_recovered) {
    return fmt::format("<span class=\"whole\">After {}</span>{}", length,
                       incident.has_ended ? "" : "<small>If it stays calm</small>");
  }
  if (incident.has_ended)
    return fmt::format("Not seen<small>The readings stop after {}</small>", length);
  return fmt::format("Not yet<small>{} so far</small>", length);
}

std::string storage_html(const Report& report, const Incident& incident) {
  const auto section = std::ranges::find(report.sections, incident.storage, &Section::name);
  const auto index = static_cast<std::size_t>(section - report.sections.begin());
  std::string name = escaped(incident.storage, 40);
  if (index >= std::min(report.sections.size(), kMostSections)) return name;
  return fmt::format("<a href=\"#s{}\">{}</a>", index, name);
}

/// A storm that the gate has kept small is no incident, and yet the admin wants to know of it.
std::string holds_html(const Report& report) {
  std::string out;
  for (std::size_t i = 0; i < std::min(report.sections.size(), kMostSections); ++i) {
    const Section& section = report.sections[i];
    const std::vector<Point>& points = section.tracks.front().points;
    const auto peak = std::ranges::max_element(points, {}, &Point::held);
    if (peak == points.end() || peak->held.value_or(0) == 0) continue;
    out += fmt::format("<p>iogate held up to {} for <a href=\"#s{}\">{}</a>, on {} UTC.",
                       counted(static_cast<int>(peak->held.value_or(0)), "job"), i,
                       escaped(section.name, 40), utc(peak->time));
    if (!section.users.empty() && report.users_note.empty())
      out += fmt::format(" <b>{}</b> has had the most streams there.",
                         escaped(section.users.front().name, 40));
    out += "</p>\n";
  }
  return out;
}

std::string key_html(std::size_t colour, std::string_view markup) {
  return fmt::format("<span class=\"c{}\">&#9632;</span>&nbsp;{} &nbsp; ", colour, markup);
}

std::string wide_figure(std::string_view title, std::string_view note, const std::string& svg) {
  if (svg.empty()) return "";
  return fmt::format(
      "<figure class=\"story\"><figcaption><b>{}</b><small>{}</small></figcaption>\n"
      "<div class=\"wide\">{}</div></figure>\n",
      title, note, svg);
}

std::string harm_figure(const Section& section, const std::vector<TimeSpan>& incidents) {
  const Track& track = section.tracks.front();
  const TimeSpan span = span_of(section, true);
  const std::string_view shade = incidents.empty() ? "" : "Incidents are shaded";
  if (!section.is_felt) {
    std::vector<Level> levels;
    if (section.low) levels.push_back({"Low", *section.low});
    if (section.high) levels.push_back({"High", *section.high});
    return wide_figure("Load", shade,
                       peak_chart({line_of(track, &Point::load, kInk)}, span, levels, incidents));
  }
  const std::vector<Series> lines{line_of(track, &Point::metadata_slowdown, kRed),
                                  line_of(track, &Point::data_slowdown, kInk)};
  return wide_figure(
      "Times slower than usual",
      fmt::format("{}{}{}", key_html(kInk, "Reads and writes"), key_html(kRed, "Look-ups"), shade),
      peak_chart(lines, span, {}, incidents));
}

std::string users_figure(const Section& section, const std::vector<TimeSpan>& incidents) {
  if (section.users.empty()) return "";
  std::vector<Layer> layers;
  std::string note;
  for (const UserStreams& user : section.users) {
    const std::size_t colour = user.name.empty() ? kGrey : kUserColours.at(layers.size());
    layers.push_back({user.streams, colour});
    note += key_html(colour, user.name.empty() ? "All others" : escaped(user.name, 40));
  }
  note += "The last minute may be incomplete";
  return wide_figure("Streams by user", note,
                     stacked_chart(layers, span_of(section, true), incidents));
}

}  // namespace

TimeSpan span_of(const Section& section, bool calendar) {
  TimeSpan span{Seconds::max(), Seconds(0), calendar};
  for (const Track& track : section.tracks) {
    if (track.points.empty()) continue;
    span.from = std::min(span.from, track.points.front().time);
    span.until = std::max(span.until, track.points.back().time);
  }
  return span;
}

Series line_of(const Track& track, std::optional<double> Point::*field, std::size_t colour) {
  const Seconds longest = longest_step(track.points);
  Series line{{}, colour, field == &Point::budget};
  const Point* before = nullptr;
  for (const Point& point : track.points) {
    const bool joined = before && before->*field && point.time - before->time <= longest;
    if (point.*field) line.values.push_back({point.time.count(), *(point.*field), !joined});
    before = &point;
  }
  return line;
}

void add_users(Report& report, const Config& config, const AskRecord& ask,
               const NameOfUser& name_of_user) {
  UserFinder finder(report, config, ask, name_of_user);
  const std::string failure = failure_of([&] {
    for (const std::size_t index : shown_incidents(report.incidents))
      finder.add_to(report.incidents[index]);
    for (std::size_t i = 0; i < std::min(report.sections.size(), kMostSections); ++i)
      finder.add_to(report.sections[i]);
  });
  if (!failure.empty()) report.users_note = "The record of jobs cannot name the users: " + failure;
}

std::string incidents_html(const Report& report) {
  std::string out = "<h2>Incidents</h2>\n";
  const std::vector<std::size_t> chosen = shown_incidents(report.incidents);
  if (chosen.empty()) {
    out += "<p>None: no reading shows a lasting overload.</p>\n" + holds_html(report);
  } else {
    out +=
        "<div class=\"wide\"><table class=\"incidents\"><thead><tr><th>Began, UTC</th>"
        "<th>Storage</th><th>At its worst</th><th>Caused by</th>"
        "<th>What iogate did</th>"
        "<th>Ended</th></tr></thead>\n";
    for (const std::size_t index : chosen) {
      const Incident& incident = report.incidents[index];
      out += fmt::format(
          "<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
          utc(incident.began.time_since_epoch(), "%a %Y-%m-%d %H:%M:%S"),
          storage_html(report, incident), escaped(symptom_of(incident)),
          cause_html(report, incident), response_html(incident), end_html(incident));
    }
    out += "</table></div>\n";
  }
  if (chosen.size() < report.incidents.size()) {
    out +=
        fmt::format("<p>These are the {} longest of {}. --hours and --storage choose fewer.</p>\n",
                    chosen.size(), report.incidents.size());
  }
  if (!report.users_note.empty())
    out += fmt::format("<p class=\"notice\">{}</p>\n", escaped(report.users_note));
  return out;
}

std::string story_charts(const Report& report, const Section& section) {
  std::vector<TimeSpan> incidents;
  for (const Incident& incident : report.incidents) {
    if (incident.storage == section.name || incident.resource == section.name)
      incidents.push_back({incident.began.time_since_epoch(), incident.until.time_since_epoch()});
  }
  return harm_figure(section, incidents) + users_figure(section, incidents);
}

}  // namespace iogate::report
