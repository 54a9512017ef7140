#include <fmt/format.h>

#include <algorithm>

#include "tools/report/chart.hpp"
#include "tools/report/comparison.hpp"
#include "tools/report/report.hpp"
#include "tools/report/story.hpp"

namespace iogate::report {
namespace {

constexpr std::size_t kMostBars = 12;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>iogate report</title>
<style>
:root { color-scheme: light dark; --paper: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d8dee4;
  --blue: #0072b2; --grey: #818b98; --orange: #d57a00; --green: #009e73; --pink: #cc79a7;
  --sky: #7cc7f0; --yellow: #d9c520; --red: #cf222e }
@media (prefers-color-scheme: dark) { :root { --paper: #0d1117; --ink: #e6edf3; --soft: #a3abb5;
  --rule: #30363d; --blue: #3f9be0; --orange: #f0a830; --green: #2fc79b; --sky: #b0e0fa;
  --red: #ff7b72 } }
body { margin: 0 auto; padding: 1rem 1.5rem; max-width: 76rem; background: var(--paper);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h2 { margin: 2rem 0 0; padding-top: 1rem; border-top: 1px solid var(--rule) }
a { color: var(--blue); margin-right: 1em }
p, small, thead { color: var(--soft) }
small { display: block; font-size: 13px }
.notice { padding: .5rem .8rem; border-left: 4px solid var(--orange); color: var(--ink) }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
h3 { margin-bottom: 0 } tbody th { font-weight: 400 }
th, td { padding: .25rem 1.4rem .25rem 0; text-align: right; border-bottom: 1px solid var(--rule) }
thead th { font-weight: 400; font-size: 13px }
tr > :first-child { text-align: left; white-space: nowrap }
.reason { text-align: left; overflow-wrap: anywhere }
.incidents { width: 100%; min-width: 50rem; margin-top: .5rem }
.incidents th, .incidents td { text-align: left; vertical-align: top }
.whole { white-space: nowrap }
.story { margin: 1rem 0 } .story svg { min-width: 50rem }
.charts { display: grid; gap: 1.5rem 2rem; margin: 1.5rem 0;
  grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)) }
figure { margin: 0 }
svg { display: block; width: 100%; font-size: 12px; fill: var(--soft); overflow: visible }
path { fill: none; stroke: currentColor }
.end { text-anchor: end } .middle { text-anchor: middle } .strong { fill: var(--ink) }
.halo { stroke: var(--paper); stroke-width: 4; paint-order: stroke }
.grid { stroke: var(--rule) } .level { stroke: var(--soft); stroke-dasharray: 2 3 }
.line { stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
.dashed { stroke-dasharray: 5 5 } .range { stroke-width: 2; opacity: .2 }
.dots { stroke-width: 4; stroke-linecap: round; opacity: .7 } .bar { stroke-width: 12 }
.area { fill: currentColor; stroke: none } .marked { fill: var(--red); stroke: none; opacity: .13 }
.c0 { color: var(--blue) } .c1 { color: var(--grey) }
.c2 { color: var(--orange) } .c3 { color: var(--green) } .c4 { color: var(--pink) }
.c5 { color: var(--sky) } .c6 { color: var(--yellow) } .c7 { color: var(--ink) }
.c8 { color: var(--red) }
</style></head><body>
<h1>iogate report</h1>
)";

constexpr const char* kHowToRead =
    "<p>Times are UTC. Waits and pauses are sums over all transfers and steps. Where readings are "
    "dense, the slowdown and the load show the worst of them. "
    "Any other line is their mean, and its shade their range.</p>\n";

using Field = std::optional<double> Point::*;

class SectionWriter {
 public:
  SectionWriter(const Report& report, const Section& section)
      : report_(report),
        section_(section),
        simulated_(report.simulated),
        span_(span_of(section, !simulated_)) {
    for (const Track& track : section.tracks) drawn_.push_back(&track);
    // iogate's own lines lie on top.
    std::stable_partition(drawn_.begin(), drawn_.end(),
                          [this](const Track* track) { return colour_of(*track) != 0; });
  }

  std::string html(std::size_t index) const {
    std::string out = fmt::format("<h2 id=\"s{}\">{}</h2>\n<p>{}</p>\n", index,
                                  escaped(section_.name, 80), escaped(section_.summary));
    out +=
        simulated_ ? figures() : story_charts(report_, section_) + comparison_html(section_.parts);
    return out + "<div class=\"charts\">\n" + charts() + "</div>\n" + changes();
  }

 private:
  std::size_t colour_of(const Track& track) const {
    if (!simulated_ || track.name == "iogate") return 0;
    return track.name == "stock" ? 1 : track.name.starts_with("licences") ? 2 : 3;
  }

  std::string name_of(const Track& track) const {
    return fmt::format("<span class=\"c{}\">&#9632;</span>&nbsp;{}", colour_of(track),
                       escaped(track.name, 40));
  }

  std::string figures() const {
    std::string out = "<div class=\"wide\"><table><thead><tr><th></th>";
    for (const Figure& entry : section_.tracks.front().figures) {
      out += fmt::format("<th>{}</th>", entry.label);
    }
    out += "</tr></thead>\n";
    for (const Track& track : section_.tracks) {
      out += fmt::format("<tr><th>{}</th>", name_of(track));
      for (const Figure& entry : track.figures) {
        out += fmt::format("<td>{}</td>", shown(entry.value, entry.unit));
      }
      out += "</tr>\n";
    }
    return out + "</table></div>\n";
  }

  std::string figure(std::string_view title, std::string_view note, const std::string& svg) const {
    if (svg.empty()) return "";
    std::string legend;
    for (const Track& track : section_.tracks) {
      if (simulated_) legend += name_of(track) + " &nbsp; ";
    }
    return fmt::format(
        "<figure><figcaption><b>{}</b><small>{}</small><small>{}</small></figcaption>\n{}</"
        "figure>\n",
        title, note, legend, svg);
  }

  std::string over_time(std::initializer_list<Field> fields, Unit unit = Unit::kNumber,
                        const std::vector<Level>& levels = {}) const {
    std::vector<Series> lines;
    for (const Track* track : drawn_) {
      for (const Field field : fields) lines.push_back(line_of(*track, field, colour_of(*track)));
    }
    return line_chart(lines, span_, unit, levels);
  }

  /// A history's load is among the charts of its story.
  std::string simulated_load() const {
    if (!simulated_) return "";
    return figure("Load", "1.0 is the storage's optimum",
                  over_time({&Point::load}, Unit::kNumber, {{"1.0", 1}}));
  }

  std::string charts() const {
    return simulated_load() +
           figure("Budget", "Slots allowed (dashed) and in use (solid)",
                  over_time({&Point::slots_used, &Point::budget})) +
           figure("Running jobs", "Those that are IO-bound", over_time({&Point::running})) +
           figure("Held jobs", "Waiting for admission", over_time({&Point::held})) +
           figure("Jobs that would have been held", "In observe mode, which holds nothing",
                  over_time({&Point::would_hold})) +
           figure("Waiting transfers", "The slots that they wait for",
                  over_time({&Point::awaited})) +
           figure("The brake", "Steps that are paused", over_time({&Point::paused})) +
           figure("Steps that the brake would have paused", "In observe mode, which pauses nothing",
                  over_time({&Point::would_pause})) +
           figure("Throughput",
                  section_.is_felt ? "Of this cluster's jobs" : "All clients together",
                  over_time({&Point::throughput}, Unit::kRate)) +
           curve() + waits() + causes();
  }

  std::string curve() const {
    const std::vector<Point>& first = section_.tracks.front().points;
    const bool streams =
        std::any_of(first.begin(), first.end(), [](const Point& point) { return point.streams; });
    const Field concurrency = streams ? &Point::streams : &Point::slots_used;
    std::vector<Series> clouds;
    for (const Track* track : drawn_) {
      Series& cloud = clouds.emplace_back(Series{{}, colour_of(*track)});
      for (const Point& point : track->points) {
        if (!(point.*concurrency) || !point.throughput) continue;
        cloud.values.push_back({*(point.*concurrency), *point.throughput});
      }
    }
    return figure("Throughput against concurrency",
                  fmt::format("By {}. Where it stops rising, more jobs gain nothing",
                              streams ? "open streams" : "slots in use"),
                  scatter_chart(clouds, Unit::kRate));
  }

  std::string wait_text(const VoWait& vo) const {
    if (simulated_) {
      return fmt::format("{}, longest {}", shown(vo.mean, Unit::kSeconds),
                         shown(vo.longest, Unit::kSeconds));
    }
    return fmt::format("{}; {} started, up to {} held", shown(vo.mean, Unit::kSeconds),
                       shown(vo.jobs), shown(vo.most_held));
  }

  std::string waits() const {
    std::vector<VoWait> busiest = section_.tracks.front().vos;
    // The site has named no VO, and the waits by account say more.
    if (!simulated_ && std::ranges::count(busiest, "other", &VoWait::name) == std::ssize(busiest))
      return "";
    std::stable_sort(busiest.begin(), busiest.end(), [](const VoWait& left, const VoWait& right) {
      return left.jobs > right.jobs;
    });
    std::string note = simulated_ ? "Mean wait" : "Mean wait of the IO-bound jobs that started";
    if (busiest.size() > kMostBars) {
      note += fmt::format(", for the {} busiest of {} VOs", kMostBars, busiest.size());
      busiest.resize(kMostBars);
    }
    std::vector<Bar> bars;
    for (const VoWait& wanted : busiest) {
      std::string label = wanted.name;
      for (const Track& track : section_.tracks) {
        const auto vo = std::find_if(track.vos.begin(), track.vos.end(),
                                     [&](const VoWait& own) { return own.name == wanted.name; });
        if (vo == track.vos.end()) continue;
        bars.push_back({label, vo->mean.value_or(0), wait_text(*vo), colour_of(track)});
        label.clear();
      }
    }
    return figure("Waits per VO", note, bar_chart(bars));
  }

  std::string causes() const {
    std::string out;
    for (const Part& part : section_.parts) {
      std::vector<Bar> bars;
      for (const auto& [cause, share] : part.causes) {
        if (bars.size() < kMostBars) bars.push_back({cause, share, shown(share, Unit::kPart)});
      }
      if (bars.empty()) continue;
      out += figure(
          part.mode == Mode::kObserve ? "Why jobs would have been held" : "Why jobs were held",
          "Each cause's part of the held time", bar_chart(bars));
    }
    return out;
  }

  std::string changes() const {
    if (section_.changes.empty()) return "";
    std::string out =
        "<b>Latest reasons for the budget</b><div class=\"wide\"><table><thead><tr><th>UTC</th>"
        "<th>Slots</th><th class=\"reason\">Reason</th></tr></thead>\n";
    for (const BudgetChange& change : section_.changes) {
      out += fmt::format("<tr><td>{}</td><td>{}</td><td class=\"reason\">{}</td></tr>\n",
                         utc(change.time), shown(change.budget), escaped(change.reason));
    }
    return out + "</table></div>\n";
  }

  const Report& report_;
  const Section& section_;
  bool simulated_;
  TimeSpan span_;
  std::vector<const Track*> drawn_;
};

}  // namespace

std::string to_html(const Report& report) {
  std::string out(kHead);
  out += report.simulated ? "<p>A simulation: every figure here comes from modelled storage.</p>\n"
                          : incidents_html(report) + kHowToRead;
  const std::size_t count = std::min(report.sections.size(), kMostSections);
  for (std::size_t i = 0; count > 1 && i < count; ++i) {
    out += fmt::format("<a href=\"#s{}\">{}</a>\n", i, escaped(report.sections[i].name, 40));
  }
  if (count < report.sections.size()) {
    out += fmt::format("<p class=\"notice\">{} more are left out; --storage chooses one.</p>\n",
                       report.sections.size() - count);
  }
  for (std::size_t i = 0; i < count; ++i) {
    out += SectionWriter(report, report.sections[i]).html(i);
  }
  return out + "</body></html>\n";
}

}  // namespace iogate::report
