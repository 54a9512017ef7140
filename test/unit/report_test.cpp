#include "tools/report/report.hpp"

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/story.hpp"
#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/catalogue.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::report;

namespace {

constexpr double kStart = 1.8e9;

Status record(double second, double load) {
  Status status{.time = from_unix(kStart + second), .problem = "", .resources = {{}}, .sweeps = 1};
  ResourceStatus& storage = status.resources[0];
  storage.name = "se1";
  storage.state = load >= 1 ? LoadState::kOverloaded : LoadState::kNormal;
  storage.load = load;
  storage.streams = 10 * load;
  storage.throughput = 1e8 * load;
  storage.low = 0.6;
  storage.high = 1;
  return status;
}

Json summary_of(const std::vector<Status>& history, const Selection& selection = {}) {
  return to_json(from_history(history, selection))["storage"].items().at(0);
}

int count_of(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

/// Ten minutes, in which the brake meets a storm of 50 s that begins after 100 s.
std::vector<Status> storm() {
  std::vector<Status> history;
  for (int i = 0; i <= 120; ++i) {
    const bool rages = i >= 20 && i < 30;
    ResourceStatus& storage = history.emplace_back(record(5 * i, rages ? 4 : 0)).resources[0];
    storage.slowdowns = Slowdowns{rages ? 5.0 : 1.0, 1};
    storage.streams = rages ? 30 : 4;
    storage.usage.held = rages ? 44 : 0;
    storage.steered = {.paused_for = Seconds(10 * std::clamp(i - 20, 0, 9))};
  }
  return history;
}

/// The users 1 to 9 have a stream each, and user 10 has the storm. It is the least use of all.
UseByUser use_in_storm(const UseByUserQuestion& question) {
  UseByUser use;
  for (std::uint32_t uid = 1; uid <= 10; ++uid) {
    const bool is_storm = uid == 10 && question.parts == 1;
    use.users.push_back({uid, is_storm ? 91.0 : 1.0, 0, std::vector<double>(question.parts, 1)});
  }
  return use;
}

Report story_of(const std::vector<Status>& history, const AskRecord& ask = use_in_storm) {
  Report report = from_history(history);
  add_users(report, {}, ask, [](std::uint32_t uid) { return fmt::format("<u{}>", uid); });
  return report;
}

}  // namespace

TEST(report, times_leave_out_gaps_in_the_record) {
  std::vector<Status> history;
  for (int i = 0; i < 20; ++i)
    history.push_back(record(5 * i + (i < 10 ? 0 : 3600), i < 6 ? 0.7 : 2));
  const Json summary = summary_of(history);
  ck_assert_double_eq(summary["recorded"].number().value(), 90);
  ck_assert_double_eq(summary["overloaded"].number().value(), 60);
  const Json latest = summary_of(history, {"SE1", Seconds(20)});
  ck_assert_double_eq(latest["recorded"].number().value(), 20);
}

TEST(report, counters_survive_a_restart_and_a_silent_gate) {
  std::vector<Status> history;
  for (const std::uint64_t started : {100, 110, 0, 120, 5}) {
    Status& status = history.emplace_back(record(static_cast<double>(history.size()), 1));
    status.mode = Mode::kObserve;
    if (started == 0) {
      status.sweeps = 0;
      status.problem = "the gate is not reporting";
      continue;
    }
    ResourceStatus& storage = status.resources[0];
    storage.usage.started = started;
    storage.usage.would_hold = started / 5;
    storage.usage.held = 3;
    storage.vos = {{"atlas", 0, 3, started, Seconds(30 * started)}};
  }
  history.back().resources[0].vos.push_back({"cms", 0, 0, 2, Seconds(8)});
  const Json summary = summary_of(history);
  ck_assert_double_eq(summary["started"].number().value(), 25);
  ck_assert_double_eq(summary["would_hold"].number().value(), 5);
  ck_assert_double_eq(summary["most_held"].number().value(), 0);
  const std::vector<Json> vos = summary["vos"].items();
  ck_assert_double_eq(vos.at(0)["mean_wait"].number().value(), 30);
  ck_assert_double_eq(vos.at(1)["mean_wait"].number().value(), 4);
  ASSERT_CONTAINS(to_html(from_history(history)), "Jobs that would have been held");
}

TEST(report, names_stay_text) {
  const std::string name = "<script>\"a\"&'b'</svg>";
  std::vector<Status> history{record(0, 1), record(5, 1)};
  for (Status& status : history) {
    ResourceStatus& storage = status.resources[0];
    storage.name = storage.note = name;
    storage.causes = {{name, 1}};
    storage.vos = {{name, 0, 1, 0, {}}};
    status.resources.push_back(record(0, 1).resources[0]);
  }
  const std::string page = to_html(from_history(history));
  ck_assert_int_eq(count_of(page, "<script"), 0);
  ck_assert_int_eq(count_of(page, "&#60;script&#62;&#34;a&#34;&#38;"), 5);
  ASSERT_TEXT(escaped("äöü\n", 2), "äö&#8230;");
}

TEST(report, a_long_history_makes_a_small_page) {
  sim::Random random(1);
  std::vector<Status> history;
  for (int i = 0; i < 30'000; ++i) {
    ResourceStatus& storage = history.emplace_back(record(5 * i, random.uniform())).resources[0];
    storage.throughput = random.uniform();
    storage.note = std::to_string(i);
    storage.vos = {{storage.note, 0, 1, 1, {}}};
  }
  const std::string page = to_html(from_history(history));
  ck_assert_uint_lt(page.size(), 150'000);
  ASSERT_CONTAINS(page.c_str(), "the 12 busiest of 30000 VOs");
}

TEST(report, odd_records_draw_no_odd_numbers) {
  std::vector<Status> history{record(0, 1e300), record(0, -1), record(1e300, 1), record(-1e300, 1)};
  for (const std::string& page :
       {to_html(from_history(history)), to_html(from_history({record(0, 0)}))}) {
    ck_assert_int_eq(count_of(page, "nan") + count_of(page, "inf"), 0);
  }
  Status silent = record(0, 1);
  silent.resources[0].throughput.reset();
  ck_assert_int_eq(count_of(to_html(from_history({silent})), "<b>Throughput"), 0);
  ASSERT_CONTAINS(unit::error_of([] { from_history({}); }), "no record");
  ASSERT_CONTAINS(unit::error_of([&] { from_history(history, {"se9", {}}); }), "it has se1");
}

TEST(report, a_line_is_placed_on_its_axes_and_broken_at_a_gap) {
  const Series line{{{0, 0, true}, {25, 10}, {100, 5, true}}};
  const std::string chart = line_chart({line}, {Seconds(0), Seconds(100)}, Unit::kNumber);
  ASSERT_CONTAINS(chart.c_str(), "d=\"M66 206.0h0L182 10.0M532 108.0h0\"");
  ASSERT_CONTAINS(chart.c_str(), ">100 s<");
}

TEST(report, reads_what_the_simulator_writes) {
  const sim::Scenario scenario = sim::make_scenario("bench-steady", 1);
  const sim::Result stock = sim::simulate(scenario, sim::Contender::kStock);
  const sim::Result licences = sim::simulate_licences(scenario, 9);
  const Report report = from_simulation(sim::to_json(scenario, {stock, licences}).dump());
  const Track& track = report.sections.at(0).tracks.at(1);
  ASSERT_TEXT(track.name, "licences (9)");
  ck_assert_uint_eq(track.points.size(), licences.series.size());
  ck_assert_double_eq(track.points.at(20).budget.value(), 9);
  ck_assert_double_eq_tol(track.vos.at(0).longest.value(), licences.waits.longest.count(), 1e-6);
  const std::string page = to_html(report);
  ck_assert_int_eq(count_of(page, "<svg"), 7);
  ck_assert_int_eq(count_of(page, "Incidents"), 0);
  ASSERT_CONTAINS(unit::error_of([] { from_simulation(R"({"version": 1})"); }), "contenders");
}

TEST(report, each_mode_has_its_own_figures) {
  std::vector<Status> history;
  for (int i = 0; i <= 20; ++i) {
    const bool observes = i < 10;
    Status& status = history.emplace_back(record(5 * i, observes ? 2 : 0.8));
    status.mode = observes ? Mode::kObserve : Mode::kEnforce;
    status.cpus = 100;
    status.busy_cpus = observes ? 100 : 90;
    status.resources[0].usage.held = observes ? 7 : 219;
    status.accounts = {{"cms", static_cast<std::uint64_t>(i), Seconds(30 * std::max(i - 9, 0))}};
  }
  const std::vector<Part> parts = from_history(history, {}).sections.at(0).parts;
  const auto figure = [&](std::size_t part, std::string_view key) {
    return std::ranges::find(parts.at(part).figures, key, &report::Figure::key)->value;
  };
  ck_assert(figure(0, "overloaded_part") == 1 && figure(1, "overloaded_part") == 0);
  ck_assert(figure(0, "most_would_hold") == 7 && !figure(0, "most_held"));
  ck_assert(figure(1, "most_held") == 219 && !figure(1, "most_would_hold"));
  ck_assert_double_eq_tol(figure(1, "cpu_use").value(), 0.9, 1e-9);
  ck_assert(parts.at(0).accounts.at(0).mean == 0 && parts.at(1).accounts.at(0).mean == 30);
}

TEST(report, counts_the_starts_of_a_slurmctld_that_restarted_between_two_records) {
  std::vector<Status> history{record(0, 1), record(5, 1), record(10, 1)};
  history[0].sweeps = history[1].sweeps = 900;
  history[1].resources[0].usage.started = 4;
  history[2].resources[0].usage.started = 25;
  ck_assert_double_eq(summary_of(history)["started"].number().value(), 29);
}

TEST(report, opens_with_the_incidents) {
  const Report report = story_of(storm());
  const std::string page = to_html(report);
  const std::string opening = page.substr(0, page.find("<svg")).substr(page.find("<h1>"));
  for (const char* part :
       {"2027-01-15 08:01:40", "reads and writes 5 times slower", "Held up to 44 jobs",
        "<b>&#60;u10&#62;</b><small>91% of", "The brake paused steps for 90 s", "After 50 s"})
    ASSERT_CONTAINS(opening.c_str(), part);
  ck_assert_int_eq(count_of(page, "<u1"), 0);
  ck_assert_uint_lt(page.find("Times slower than usual"), page.find("Streams by user"));
  const Json json = to_json(report);
  ck_assert(json["incidents"].items().at(0)["users"].items().at(0)["uid"].number() == 10);
  ck_assert(json["storage"].items().at(0)["modes"]["enforce"]["paused"].number() == 90);
}

TEST(report, a_storm_that_was_held_off_is_told_of) {
  std::vector<Status> history = storm();
  for (Status& status : history) {
    status.resources[0].state = LoadState::kNormal;
    status.resources[0].steered.value().paused_for = {};
  }
  const std::string page = to_html(story_of(history));
  ASSERT_CONTAINS(page.c_str(),
                  "held up to 44 jobs for <a href=\"#s0\">se1</a>, on 2027-01-15 08:01:40");
  ASSERT_CONTAINS(page.c_str(), "<b>&#60;u1&#62;</b> has had the most streams");
}

TEST(report, the_chart_of_users_has_the_culprit_and_every_stream) {
  const std::vector<UserStreams> users = story_of(storm()).sections.at(0).users;
  ck_assert_uint_eq(users.size(), 7);
  ck_assert(users.front().name == "<u10>" && users.back().name.empty());
  ck_assert_double_eq(users.back().streams.at(0), 4);
  const std::string chart =
      stacked_chart({{{1, 0}, 0}, {{1, 10}, 2}}, {Seconds(0), Seconds(100)}, {});
  ASSERT_CONTAINS(chart.c_str(),
                  R"(c2" d="M66 156V126.8H595V10.0H1124V156z"/><path class="area c0")");
}

TEST(report, nobody_is_blamed_without_grounds) {
  std::vector<Status> outside = storm();
  for (Status& status : outside) status.resources[0].streams = 4;
  const auto only_own = [](const UseByUserQuestion& question) {
    return UseByUser{{use_in_storm(question).users.back()}, {}, true};
  };
  const auto fails = [](const UseByUserQuestion&) -> UseByUser { throw Error("no <record>"); };
  for (const auto& [report, words] :
       {std::pair(story_of(outside), "jobs do not account for it"),
        std::pair(story_of(storm(), only_own), "PrivateData lets you see only your own"),
        std::pair(story_of(storm(), fails), "cannot name the users: no &#60;record")}) {
    const std::string page = to_html(report);
    ck_assert_int_eq(count_of(page, words), 1);
    ck_assert_int_eq(count_of(page, "% of the cluster"), 0);
    ck_assert(to_json(report)["incidents"].items().at(0)["users"].items().empty());
  }
}

TEST(report, a_user_who_read_as_much_before_the_storm_is_not_named) {
  const auto ask = [](const UseByUserQuestion& question) {
    const double length = (question.until - question.since).count();
    UseByUser use{{{1, 3 * length}}, {}};
    if (question.since == from_unix(kStart + 100)) use.users.push_back({2, 2 * length});
    return use;
  };
  const std::vector<Culprit> culprits = culprits_of(story_of(storm(), ask).incidents.at(0));
  ck_assert(culprits.size() == 1 && culprits[0].uid == 2);
}

TEST(report, a_young_storm_is_not_put_down_to_the_few_jobs_that_the_record_has) {
  std::vector<Status> young = storm();
  young.resize(30);
  const auto culprits = [&](double stream_seconds) {
    const auto ask = [&](const UseByUserQuestion&) { return UseByUser{{{7, stream_seconds}}, {}}; };
    return culprits_of(story_of(young, ask).incidents.at(0)).size();
  };
  ck_assert(culprits(45) == 0 && culprits(900) == 1);
}

TEST(report, a_selection_changes_no_incident_and_the_page_has_the_longest) {
  const std::vector<Incident> cut = from_history(storm(), {{}, Seconds(460)}).incidents;
  ck_assert(cut.at(0).length() == Seconds(50) && cut.at(0).origin == Incident::Origin::kCluster);
  ck_assert(from_history(storm(), {{}, Seconds(400)}).incidents.empty());
  std::vector<Status> history;
  for (int i = 0; i < 200 * 30; ++i)
    history.push_back(record(5 * i, i % 200 < (i < 200 ? 30 : 5) ? 2 : 0.5));
  const std::string page = to_html(from_history(history));
  ck_assert_int_eq(count_of(page, "After 25 s"), 19);
  ck_assert_int_eq(count_of(page, "After 150 s") + count_of(page, "the 20 longest of 30"), 2);
}

TEST(report, charts_without_data_are_left_out) {
  ck_assert_int_eq(count_of(to_html(from_history({record(0, 0), record(5, 0)})), "<figure"), 0);
  const std::string page = to_html(from_history(storm()));
  ck_assert_int_eq(count_of(page, "<b>The brake</b>") + count_of(page, "<b>Held jobs</b>"), 2);
  ck_assert_int_eq(count_of(page, "Waiting transfers") + count_of(page, "Running jobs"), 0);
}

TEST(report, opens_the_history_of_a_release) {
  const std::string folder = std::string(variable("IOGATE_SOURCE")) + "/test/stored/0f3a6e7";
  const auto never = [](const UseByUserQuestion&) -> UseByUser { throw Error("it was asked"); };
  const Report report = story_of(read_history(folder), never);
  ck_assert(report.sections.size() == 3 && report.users_note.empty());
  ck_assert_int_eq(count_of(to_html(report), "<b>Load</b>"), 3);
}
