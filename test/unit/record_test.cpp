// The record of jobs: from reports and the gate's lines to record.db, and back.

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "common/util/file.hpp"
#include "folder.hpp"
#include "monitor/record/usage_import.hpp"
#include "tools/audit/audit.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)
using service::kBatchStep;

constexpr auto kWrite = sql::Database::Access::kWrite;
constexpr Seconds kInterval{5};

/// A step that has read 1,000 bytes a second in one stream.
service::StepUsage step_of(std::uint32_t job, std::uint32_t step, double wall, bool last,
                           WallTime began = {}) {
  const service::Traffic traffic{.storage = "se1",
                                 .read_bytes = 1000 * wall,
                                 .stream_seconds = wall,
                                 .wait_seconds = wall,
                                 .streams_now = 1,
                                 .requests = 10 * wall};
  return {.job = job,
          .step = step,
          .uid = 7,
          .node = "n1",
          .last = last,
          .wall = Seconds(wall),
          .traffic = {traffic},
          .began = began,
          .cpu_seconds = wall / 10};
}

/// A monitor's share of the work, which a test can make forget all that it has not saved.
struct Monitor {
  void tell(std::uint32_t job, WallTime started, bool has_ended, const std::string& name = "skim") {
    Run run{.job = job,
            .kind = {7, {"", "", name}},
            .started = started,
            .held = Seconds(has_ended ? 0 : 52)};
    if (has_ended) run.ended = now;
    if (has_ended) run.lost.paused = Seconds(3);
    runs.take(run, now);
  }
  void report(const service::StepUsage& step) { runs.take(step, kInterval, now); }
  void save(bool all) {
    runs.advance(now);
    runs.visit_changed([](const RunRecord& run) { return run.run.ended.has_value(); });
    record.write(runs.take_unsaved(all), {});
  }
  void crash() {
    JobRecord::Resumption found = record.resume();
    runs = {};
    runs.restore(std::move(found.open), found.last_id, now);
  }
  double number(const char* sql) { return record.database().number(sql).value_or(0); }

  JobRecord record{":memory:", kWrite};
  OpenRuns runs;
  WallTime now = from_unix(1'800'000'000);
};

std::string stored(const std::string& name) {
  return read_file(fmt::format("{}/test/stored/{}", std::getenv("IOGATE_SOURCE"), name), 1 << 20);
}

}  // namespace

TEST(record, totals_are_exact_whatever_is_repeated_and_whenever_the_monitor_dies) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    Monitor monitor;
    const WallTime began = monitor.now;
    monitor.tell(1, began, false);
    monitor.save(false);
    // A batch script of 200 s, and in it twenty steps of 10 s.
    for (std::uint32_t second = 5; second <= 200; second += 5) {
      monitor.now = began + Seconds(second);
      const std::uint32_t step = (second - 5) / 10;
      for (auto times = 1 + random() % 2; times > 0; --times) {
        monitor.report(step_of(1, kBatchStep, second, second == 200, began));
        monitor.report(
            step_of(1, step, second - 10 * step, second % 10 == 0, began + Seconds(10 * step)));
        monitor.save(random() % 4 == 0);
        if (random() % 3 == 0) monitor.crash();
      }
    }
    monitor.tell(1, began, true);
    monitor.save(false);
    monitor.now += Seconds(100);
    monitor.save(true);
    const RunRecord run = monitor.record.read_run(1);
    ck_assert_msg(
        run.uses.at(0).total.read_bytes == 400'000 && run.uses[0].total.stream_seconds == 400,
        "seed %u", seed);
    ck_assert(run.wall == Seconds(200) && run.cpu_seconds == 40 && run.run.ended && run.teaches);
    ck_assert(run.run.held == Seconds(52) && run.run.lost.paused == Seconds(3));
    ck_assert_double_eq(monitor.number("SELECT total(read_bytes) FROM periods"), 400'000);
    ck_assert_double_eq(monitor.number("SELECT max(read_bytes) FROM periods WHERE length = 60"),
                        120'000);
    ck_assert_double_eq(
        monitor.number("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM open_runs)"), 1);
  }
}

TEST(record, a_requeued_job_has_a_run_for_each_start_whoever_tells_of_it_first) {
  for (const bool node_is_first : {false, true}) {
    Monitor monitor;
    for (const double wall : {10, 30}) {
      const WallTime began = monitor.now;
      if (!node_is_first) monitor.tell(1, began, false);
      monitor.report(step_of(1, kBatchStep, 1, false, began));
      if (node_is_first) monitor.tell(1, began, false);
      monitor.now += Seconds(wall);
      monitor.tell(1, began, true, "renamed");
      monitor.report(step_of(1, kBatchStep, wall, true, began));
      monitor.now += Seconds(10);
      monitor.save(false);
    }
    ck_assert_double_eq(monitor.number("SELECT count(*) FROM runs"), 2);
    ck_assert_double_eq(monitor.record.read_run(1).uses.at(0).total.requests, 100);
    ck_assert_double_eq(monitor.record.read_run(2).uses.at(0).total.requests, 300);
    ASSERT_TEXT(monitor.record.read_run(2).run.kind.jobs.name, "skim");
  }
}

TEST(record, a_job_that_does_no_io_is_written_only_at_its_start_and_its_end) {
  Monitor monitor;
  monitor.tell(1, monitor.now, false);
  monitor.save(true);
  service::StepUsage step = step_of(1, kBatchStep, 60, false);
  step.traffic.clear();
  monitor.report(step);
  ck_assert(monitor.runs.take_unsaved(true).empty());
}

TEST(record, old_minutes_become_hours_and_the_limits_drop_the_oldest) {
  Monitor monitor;
  for (std::uint32_t job = 1; job <= 72; ++job) {
    const WallTime began = monitor.now;
    monitor.tell(job, began, false, fmt::format("skim{}", job));
    monitor.now += std::chrono::hours(1);
    monitor.report(step_of(job, kBatchStep, 3600, true, began));
    monitor.tell(job, began, true);
    monitor.save(true);
  }
  const auto trim = [&](double bytes, int hours) {
    while (monitor.record.trim({bytes, std::chrono::hours(hours)}, monitor.now)) {
    }
  };
  trim(1e9, 100);
  ck_assert_double_eq(monitor.number("SELECT count(*) FROM periods WHERE length = 60"), 24 * 60);
  ck_assert_double_eq(monitor.number("SELECT total(read_bytes) FROM periods"), 72 * 3600e3);
  trim(1e9, 48);
  ck_assert_double_eq_tol(monitor.number("SELECT count(*) FROM runs"), 48.5, 0.6);
  ck_assert_double_eq(monitor.number("SELECT count(*) FROM classes"),
                      monitor.number("SELECT count(*) FROM totals"));

  const char* size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
  const double limit = 0.85 * monitor.number(size);
  trim(limit, 48);
  ck_assert_double_le(monitor.number(size), limit);
  ck_assert_double_eq(monitor.number("SELECT max(job) FROM runs"), 72);
}

TEST(record, a_full_disk_changes_nothing_and_the_same_write_works_later) {
  Monitor monitor;
  for (std::uint32_t job = 1; job <= 500; ++job) monitor.tell(job, monitor.now, false);
  const std::vector<SavedRun> runs = monitor.runs.take_unsaved(true);
  monitor.record.database().script("PRAGMA max_page_count = 1");
  ASSERT_CONTAINS(unit::error_of([&] { monitor.record.write(runs, {"first", 9}); }), "full");
  ck_assert(monitor.record.resume().open.empty() && monitor.record.resume().position.offset == 0);
  monitor.record.database().script("PRAGMA max_page_count = 10000");
  monitor.record.write(runs, {"first", 9});
  ck_assert(monitor.record.resume().open.size() == 500 &&
            monitor.record.resume().position.offset == 9);
}

TEST(record, a_damaged_or_newer_file_is_named) {
  const unit::Folder folder;
  const std::string path = record_path(folder.path);
  JobRecord(path, kWrite).database().script("PRAGMA user_version = 2");
  ASSERT_CONTAINS(unit::error_of([&] { return JobRecord(path, kWrite); }), "has version 2");
  replace_file(path + "2", std::string(5000, 'x'), 0600);
  ASSERT_CONTAINS(unit::error_of([&] { return JobRecord(path + "2", kWrite); }),
                  "record.db2: file is not a database");
}

TEST(record, the_monitor_reads_each_line_of_the_gate_once) {
  const unit::Folder folder;
  RunsPosition position;
  const auto jobs = [&] {
    std::string ids;
    for (const Run& run : read_runs(folder.path, position)) ids += std::to_string(run.job);
    return ids;
  };
  ASSERT_TEXT(jobs(), "");
  append_runs(folder.path, {{.job = 1, .name = "two\nlines"}, {.job = 2}});
  ASSERT_TEXT(jobs(), "12");
  std::ofstream(folder.path + "/runs.jsonl", std::ios::app) << R"({"job": 9, "cut sho)";
  ASSERT_TEXT(jobs(), "");
  append_runs(folder.path, {{.job = 3, .name = std::string(17 << 20, 'x')}});
  append_runs(folder.path, {{.job = 4}});
  ck_assert(std::filesystem::exists(folder.path + "/runs.1.jsonl"));
  ASSERT_TEXT(jobs(), "34");
  ASSERT_TEXT(jobs(), "");
}

TEST(record, the_audit_ranks_by_streams_and_compares_with_the_tags) {
  Monitor monitor;
  for (std::uint32_t job = 1; job <= 24; ++job) {
    const bool lists = job % 2 == 0;
    service::StepUsage step = step_of(job, kBatchStep, 100, true);
    step.traffic[0].read_bytes = lists ? 0 : 1e9;
    step.traffic[0].stream_seconds = lists ? 100 : 1;
    monitor.runs.take({.job = job,
                       .kind = {70001, {"atlas", "", lists ? "find" : "fit"}},
                       .declared = 0,
                       .started = wall_now(),
                       .ended = wall_now()},
                      wall_now());
    monitor.report(step);
  }
  monitor.save(true);
  const Json report = audit(monitor.record, {}, {std::nullopt, 1, true});
  ASSERT_TEXT(report["classes"].items().at(1)["tags"].text().value_or(""), "right");
  ASSERT_CONTAINS(audit_text(report),
                  "USER   VO     TYPE  NAME  JOBS  STREAM_H  REQUESTS  IO_GB  CPU_H  DECLARED  "
                  "MEASURED  LEARNED  PAUSED_S\n"
                  "70001  atlas  -     find    12     0.333     12000   0.00   0.03      0.00      "
                  "1.00     1.00       0.0\n");
  ck_assert_uint_eq(report["jobs"].items().size(), 24);
  ck_assert(audit(monitor.record, {}, {"cms", 1, false})["vos"].items().empty());
}

TEST(record, the_measured_jobs_of_both_releases_are_imported_whole_and_once) {
  for (const char* release : {"0f3a6e7", "53c39a1"}) {
    const std::string text = stored(std::string(release) + "/usage.json");
    double jobs = 0;
    double listed = 0;
    double bytes = 0;
    for (const Json& entry : Json::parse(text)["classes"].items()) {
      jobs += entry["total_jobs"].number().value_or(0);
      bytes += entry["total_io_bytes"].number().value_or(0);
      listed += static_cast<double>(entry["jobs"].items().size());
    }
    Config config;
    config.learn = {.min_jobs = 2, .min_time = Seconds(1), .max_age = std::chrono::years(100)};
    JobRecord record(":memory:", kWrite);
    for (const std::string& version : {text, text, text + ' '})
      import_usage(version, config, record);
    ASSERT_CONTAINS(unit::error_of([&] {
                      import_usage(R"({"version": 1, "classes": [{"jobs": []}]})", config, record);
                    }),
                    "no jobs");

    const Json report = audit(record, config, {.vo = {}, .jobs = true});
    const Json all = report["vos"].items().at(0);
    ck_assert(all["jobs"].number() == jobs && jobs > 5);
    ck_assert_double_eq_tol(all["io_bytes"].number().value_or(0), bytes, 20);
    ck_assert_double_eq(report["jobs"].items().size(), listed);
    ck_assert_double_gt(report["top_consumers"].items().at(0)["learned"].number().value_or(0), 0.7);
  }
}

TEST(record, an_imported_job_without_streams_is_weighed_by_time_and_traffic) {
  const auto weight = [](double cpu, double bytes, double wait = 0, int cpus = 1) {
    Config config;
    config.learn = {.min_jobs = 1, .min_time = Seconds(1), .max_age = std::chrono::years(100)};
    JobRecord record(":memory:", kWrite);
    import_usage(fmt::format(R"({{"version": 1, "classes": [{{"uid": 1, "name": "skim",
                     "total_jobs": 1, "jobs": [{{"job": 1, "started": 1790000000,
                     "reported": 1790000100, "wall_seconds": 100, "cpu_seconds": {},
                     "io_bytes": {}, "io_wait_seconds": {}, "cpus": {}}}]}}]}})",
                             cpu, bytes, wait, cpus),
                 config, record);
    const Json report = audit(record, config, {});
    return report["top_consumers"].items().at(0)["learned"].number().value_or(1e9) / cpus;
  };
  ck_assert_double_gt(weight(1, 10e9), 0.99);
  ck_assert_double_lt(weight(100, 1e6), 0.001);
  // Asleep, even in uninterruptible sleep.
  ck_assert_double_lt(weight(0.01, 1e5, 100), 0.002);
  // Slow storage: little traffic, but the job waits for it.
  ck_assert_double_eq_tol(weight(30, 200e6, 70), 0.7, 1e-9);
  // The same traffic for eight cores is 250 kB/s each.
  ck_assert_double_eq_tol(weight(30, 200e6, 70, 8), 0.25, 1e-9);
  ck_assert_double_eq_tol(weight(50, 2.5e9), 0.5, 1e-9);
}
