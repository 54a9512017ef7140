#include <fmt/format.h>

#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/catalogue.hpp"
#include "tools/sim/scenarios/replay.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::sim;

namespace {

/// Full speed up to two streams, and level after.
StorageSpec two_streams() {
  StorageSpec spec;
  spec.curve = Curve(std::vector<Curve::Point>{{2, 2}});
  return spec;
}

double time_for(StorageSpec spec, Storage::Id jobs, const Activity& activity) {
  Storage storage(std::move(spec));
  for (Storage::Id id = 0; id < jobs; ++id) storage.begin(id, activity);
  while (storage.advance(storage.next_event().value_or(Seconds(0))).empty()) {
  }
  return storage.now().count();
}

std::string problem(const std::string& text) {
  return unit::error_of([&] { read_trace(text, "t"); });
}

}  // namespace

TEST(sim, streams_share_the_curve) {
  const Activity reader{.runtime = Seconds(10), .io_share = 1};
  ck_assert_double_eq_tol(time_for(two_streams(), 2, reader), 10, 1e-6);
  ck_assert_double_eq_tol(time_for(two_streams(), 8, reader), 40, 1e-6);
  // Eight jobs have 40 s of reading between them, and the storage serves two at a time.
  ck_assert_double_eq_tol(time_for(two_streams(), 8, {Seconds(10), 0.5}), 20, 0.1);
  StorageSpec halved = two_streams();
  halved.epochs = {{.from = Seconds(5), .capacity = 0.5}};
  ck_assert_double_eq_tol(time_for(halved, 2, reader), 15, 1e-6);
}

TEST(sim, a_shared_file_is_hot_or_cached) {
  const Activity reader{.runtime = Seconds(10), .file = 1, .file_read = Seconds(2)};
  StorageSpec spec = two_streams();
  spec.cache_friendly = true;
  ck_assert_double_eq_tol(time_for(spec, 8, reader), 10, 1e-6);
  spec.cache_friendly = false;
  spec.file_curve = Curve(std::vector<Curve::Point>{{1, 1}});
  ck_assert_double_eq_tol(time_for(spec, 8, reader), 24, 1e-6);
}

TEST(sim, no_contender_beats_the_ideal_and_runs_repeat) {
  const Scenario scenario = make_scenario("bench-steady", 3);
  for (const Contender contender : {Contender::kStock, Contender::kIogate, Contender::kOracle}) {
    const Result result = simulate(scenario, contender);
    ck_assert(result.makespan >= ideal_makespan(scenario));
    ck_assert(result.makespan == simulate(scenario, contender).makespan);
    ck_assert_uint_eq(result.waits.jobs, scenario.workload.jobs.size());
  }
}

TEST(sim, reads_swf) {
  const Trace trace = read_trace(
      "\xEF\xBB\xBF; Version: 2.2\r\n\r\n"
      "2 130 0 60 -1 -1 -1 4 -1 -1 1 7 3 -1 -1 1 -1 -1\r\n"
      "1\t100\t5\t50\t2 -1 -1 2 -1 -1 1 8 -1 -1 -1 1 -1 -1\r\n"
      "3 140 -1 -1 1 -1 -1 1 -1 -1 5 7 3 -1 -1 1 -1 -1\r\n"
      "4 150 0 10 1 -1 -1 1 -1 -1 1 7 3 -1 -1 2 -1 -1",
      "t", {.partition = "1", .io_users = 1});
  const std::vector<Job>& jobs = trace.workload.jobs;
  ck_assert_uint_eq(jobs.size(), 2);
  ck_assert_uint_eq(trace.skipped, 1);
  ck_assert_int_eq(trace.peak_cores, 6);
  ck_assert_double_eq(jobs[1].submit.count(), 30);
  ck_assert_double_eq(jobs[1].slots(), 3.2);
  ASSERT_TEXT(trace.workload.vos[jobs[1].vo], "3");
}

TEST(sim, reads_sacct) {
  const Trace trace = read_trace(
      "March jobs\nJobID|Account|Submit|Elapsed|AllocCPUS|Comment|MaxDiskRead\n"
      "1|cms|2025-03-01T23:59:00|1-00:00:10|2|a|b; IOWeight=0.7|\n"
      "2|lhcb|2025-03-02T00:01:00|01:40|4||\n"
      "2.batch|lhcb|2025-03-02T00:01:00|01:40|4||100000K\n"
      "3|cms|2025-03-02T00:02:00|00:00:00|1||\n",
      "t");
  const std::vector<Job>& jobs = trace.workload.jobs;
  ck_assert_uint_eq(jobs.size(), 2);
  ck_assert_double_eq(jobs[0].activity.runtime.count(), 86410);
  ck_assert_double_eq(jobs[0].weight, 0.7);
  ck_assert_double_eq(jobs[1].submit.count(), 120);
  ck_assert_double_eq_tol(jobs[1].weight, 0.256, 1e-9);
  const Trace saved = read_trace("\"submit\",elapsedraw,ncpus\n2025-03-01 10:00:00,5,\"3\"\n", "t");
  ck_assert_int_eq(saved.widest_job, 3);
}

TEST(sim, times_with_an_offset_are_read_across_a_change_of_the_clocks) {
  const Trace trace = read_trace(
      "Submit|ElapsedRaw|NCPUS\n2025-03-30T01:59:00+0100|5|1\n2025-03-30T03:01:00+02:00|5|1\n"
      "2025-03-30T01:02:00.250Z|5|1\n",
      "t");
  ck_assert_double_eq(trace.workload.jobs.at(1).submit.count(), 120);
  ck_assert_double_eq(trace.workload.jobs.at(2).submit.count(), 180);
}

TEST(sim, the_time_in_which_a_traced_job_computes_is_no_io) {
  const auto weight = [](const char* column, const char* job, const char* step) {
    const char* start = "|2025-03-01T10:00:00|04:00|2|";
    return read_trace(fmt::format("JobID|Submit|Elapsed|AllocCPUS|MaxDiskRead|{0}\n1{1}|{2}\n"
                                  "1.batch{1}180000000|{3}\n",
                                  column, start, job, step),
                      "t")
        .workload.jobs.at(0)
        .weight;
  };
  ck_assert_double_eq_tol(weight("State", "", ""), 0.375, 1e-9);
  ck_assert_double_eq_tol(weight("TotalCPU", "07:02.400", "07:02.400"), 0.045, 1e-9);
  ck_assert_double_eq_tol(weight("TRESUsageInTot", "", "cpu=03:31.200,fs/disk=180000000"), 0.045,
                          1e-9);
  ck_assert_double_eq_tol(weight("TotalCPU", "00:24", "00:24"), 0.3375, 1e-9);
}

TEST(sim, a_bad_trace_is_refused_with_its_cause) {
  ASSERT_CONTAINS(problem("hello"), "neither");
  ASSERT_CONTAINS(problem("; x\n1 2 3 4 5 6\n"),
                  "t:2: a job in the Standard Workload Format has 18");
  ASSERT_CONTAINS(problem("JobID|State\n1|COMPLETED\n"), "needs the columns Submit");
  ASSERT_CONTAINS(problem("Submit|Elapsed|NCPUS\n01/02/2025|00:01|1\n"), "t:2: '01/02/2025'");
  ASSERT_CONTAINS(problem("Submit|Elapsed|NCPUS\n1740823200|400-00:00:00|1\n"), "than a year");
  ASSERT_CONTAINS(problem("Submit|Elapsed|NCPUS\n45717.42|00:01|1\n"), "is not a time");
}

TEST(sim, free_text_in_sacct_may_hold_separators_and_lines) {
  const Trace trace = read_trace(
      "JobID|Comment|Submit|Elapsed|AllocCPUS|SubmitLine\n"
      "1||2025-03-01T10:00:00|00:10:00|1|sbatch --wrap=ls | wc\n"
      "2||2025-03-01T10:00:05|00:10:00|3|sbatch --wrap=echo a\necho b\n",
      "t");
  ck_assert_uint_eq(trace.workload.jobs.size(), 2);
  ck_assert_int_eq(trace.widest_job, 3);
  ASSERT_CONTAINS(summary_of(trace), "AccountingStoreFlags=job_comment");
}

TEST(sim, swf_may_have_a_row_of_column_names) {
  const Trace trace = read_trace(
      "JobID Submit Wait Run Procs\n1 0 0 60 5 -1 -1 5 600 -1 1 1 1 -1 1 1 -1 -1\n", "t");
  ck_assert_int_eq(trace.widest_job, 5);
  ck_assert(!trace.lacks_comments);
}

TEST(sim, the_steps_of_an_unreadable_job_count_for_no_other) {
  const Trace trace = read_trace(
      "JobID|Submit|Elapsed|AllocCPUS|MaxDiskRead\n1|2025-03-01T10:00:00|01:40|1|\n"
      "2|2025-03-01T10:00:00|01:40|many|\n2.0|2025-03-01T10:00:00|01:40|1|9G\n",
      "t");
  ck_assert(trace.measured == 0 && trace.skipped == 1);
}
