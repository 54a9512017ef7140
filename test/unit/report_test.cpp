#include "tools/report/report.hpp"

#include "tools/report/chart.hpp"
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
    storage.vos = {{"atlas", 0, 3, started, Seconds(30 * started)}};
  }
  history.back().resources[0].vos.push_back({"cms", 0, 0, 2, Seconds(8)});
  const Json summary = summary_of(history);
  ck_assert_double_eq(summary["started"].number().value(), 25);
  ck_assert_double_eq(summary["would_hold"].number().value(), 5);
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
  ck_assert_int_gt(count_of(to_html(from_history({silent})), "Not recorded"), 0);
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
  ck_assert_int_eq(count_of(page, "Not recorded"), 0);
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
