// The gate uses what the nodes measure.

#include <algorithm>
#include <random>

#include "fake_cluster.hpp"
#include "gate/queue/cost_query.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::FakeCluster;
using unit::FakeJob;

namespace {

constexpr const char* kService = "\nJobService=ctl1:7700 ";
constexpr Seconds kLong{10000};

std::string site(const std::string& more = "") {
  return "Slots=4 Pace=1 Mount=/se1" + (kService + more);
}

double charged(const FakeCluster& cluster) { return cluster.engine().gate().account(0).used; }

FakeJob named(const std::string& name, double streams, Seconds runtime = kLong,
              const std::string& comment = "") {
  return {.runtime = runtime, .name = name, .comment = comment, .streams = streams};
}

std::ptrdiff_t running(const FakeCluster& cluster, const std::string& name) {
  return std::ranges::count_if(cluster.jobs, [&](const FakeJob& job) {
    return job.name == name && job.started && !job.ended;
  });
}

}  // namespace

TEST(live, a_charge_goes_up_at_once_and_down_slowly) {
  FakeCluster cluster(8, site());
  cluster.measures = true;
  const JobId job = cluster.submit(named("skim", 3, kLong, "IOWeight=0"));
  cluster.run(Seconds(2.5));
  ck_assert_double_eq_tol(charged(cluster), 3, 1e-6);
  cluster.jobs[job].streams = 0;
  cluster.run(Seconds(10));
  ck_assert_double_eq_tol(charged(cluster), 1.5, 0.15);
  cluster.run(Seconds(80));
  ck_assert_double_eq(charged(cluster), 0);
}

TEST(live, a_charge_stays_over_its_floor) {
  FakeCluster cluster(8, site("\nRuleName=least JobName=idle MinIOWeight=0.25"));
  cluster.measures = true;
  FakeJob job = named("idle", 0, kLong, "IOWeight=1");
  job.cpus = 2;
  cluster.submit(job);
  cluster.run(Seconds(120));
  ck_assert_double_eq_tol(charged(cluster), 0.5, 1e-6);
}

TEST(live, a_job_keeps_its_io_streams_while_it_computes) {
  FakeCluster cluster(16, site());
  cluster.measures = true;
  FakeJob job = named("idle", 0, kLong, "IOStreams=1");
  job.cpus = 16;
  cluster.submit(job);
  cluster.run(Seconds(120));
  ck_assert_double_eq_tol(charged(cluster), 1, 1e-6);
  ck_assert_int_eq(cluster.engine().gate().account(0).io_running, 1);
}

TEST(live, a_charge_only_rises_on_storage_that_nodes_may_not_see) {
  FakeCluster cluster(8, std::string("Slots=4") + kService);
  cluster.measures = true;
  cluster.submit(named("idle", 0, kLong, "IOWeight=1"));
  cluster.submit(named("skim", 2));
  cluster.run(Seconds(120));
  ck_assert_double_eq_tol(charged(cluster), 3, 1e-6);
}

TEST(live, charges_return_to_their_start_when_the_service_dies) {
  FakeCluster cluster(8, site());
  cluster.measures = true;
  cluster.submit(named("idle", 0, kLong, "IOWeight=1"));
  cluster.submit(named("skim", 6));
  cluster.run(Seconds(120));
  const JobId held = cluster.submit({.runtime = kLong});
  cluster.run(Seconds(3));
  ck_assert(!cluster.jobs[held].started);
  cluster.measures = false;
  cluster.run(Seconds(8));
  ck_assert(cluster.jobs[held].started.has_value());
  ck_assert_double_eq_tol(charged(cluster), 2, 1e-6);
}

TEST(live, untagged_readers_are_reined_in_after_their_first_wave) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    FakeCluster cluster(16, site());
    cluster.measures = true;
    for (int i = 0; i < 60; ++i) {
      // With an even seed, the whole wave ends at one moment.
      cluster.submit(named("skim_" + std::to_string(i), 1, Seconds(5 + seed % 2 * (random() % 5))));
    }
    for (int i = 0; i < 12; ++i) cluster.submit(named("fit", 0));
    cluster.run(Seconds(11));
    for (int step = 0; step < 300; ++step) {
      cluster.step();
      const auto readers = std::ranges::count_if(cluster.jobs, [](const FakeJob& job) {
        return job.streams > 0 && job.started && !job.ended;
      });
      ck_assert_msg(readers <= 4, "seed %u: %td readers", seed, readers);
    }
    ck_assert_int_eq(running(cluster, "fit"), 12);
    cluster.run(Seconds(75));
    ck_assert_msg(cluster.jobs[59].ended.has_value(), "seed %u: the readers made no progress",
                  seed);
  }
}

TEST(live, siblings_are_of_one_user_and_an_array_speaks_for_itself) {
  FakeCluster cluster(6, site());
  cluster.measures = true;
  const auto task = [&](double streams, JobId array) {
    FakeJob job = named("wrap", streams);
    job.array = array;
    return cluster.submit(job);
  };
  for (int i = 0; i < 2; ++i) task(4, 1000);
  task(0, 2000);
  cluster.run(Seconds(3));
  const JobId reader = task(4, 1000);
  const JobId alone = cluster.submit(named("wrap", 0));
  const JobId computing = task(0, 2000);
  FakeJob foreign = named("wrap", 0);
  foreign.uid = 7;
  const JobId other_user = cluster.submit(foreign);
  cluster.run(Seconds(3));
  ck_assert_str_eq(cluster.jobs[reader].reason.c_str(), "iogate: se1 slots 8 + 4 > 4");
  ck_assert(!cluster.jobs[alone].started);
  ck_assert(cluster.jobs[computing].started && cluster.jobs[other_user].started);
}

TEST(live, a_tag_wins_over_siblings_unless_tags_are_corrected) {
  for (const std::string learn : {"untagged", "correct"}) {
    FakeCluster cluster(8, site("Learn=" + learn));
    cluster.measures = true;
    cluster.submit(named("skim", 4, kLong, "IOWeight=0"));
    cluster.run(Seconds(3));
    const JobId next = cluster.submit(named("skim", 4, kLong, "IOWeight=0"));
    cluster.run(Seconds(3));
    ck_assert(cluster.jobs[next].started.has_value() == (learn == "untagged"));
  }
}

TEST(live, a_class_that_is_seen_to_compute_gets_no_boost) {
  FakeCluster cluster(1, site());
  cluster.measures = true;
  cluster.load = 0.1;
  cluster.submit(named("idle", 0, kLong, "IOWeight=1"));
  const JobId same = cluster.submit(named("idle", 0, kLong, "IOWeight=1"));
  const JobId other = cluster.submit(named("skim", 1, kLong, "IOWeight=1"));
  cluster.run(Seconds(1.5));
  ck_assert_int_gt(cluster.jobs[same].boost, 0);
  cluster.run(Seconds(60));
  ck_assert_int_eq(cluster.jobs[same].boost, 0);
  ck_assert_int_gt(cluster.jobs[other].boost, 0);
}

TEST(live, a_measured_cost_is_in_streams_whatever_the_cpus) {
  FakeCluster cluster(256, site());
  cluster.measures = true;
  FakeJob wide = named("fit", 1, Seconds(20));
  wide.cpus = 16;
  for (int i = 0; i < 3; ++i) cluster.submit(wide);
  ck_assert(cluster.run_to_end(Seconds(30)));
  cluster.run(Seconds(200));
  for (int i = 0; i < 15; ++i) cluster.submit(wide);
  cluster.run(Seconds(15));
  ck_assert_int_eq(running(cluster, "fit"), 4);
  ck_assert(cluster.run_to_end(Seconds(80)));
}

TEST(live, jobs_shorter_than_a_poll_are_limited_in_their_second_run) {
  FakeCluster cluster(32, site());
  cluster.measures = true;
  for (int i = 0; i < 32; ++i) cluster.submit(named("wrap", 1, Seconds(0.3)));
  ck_assert(cluster.run_to_end(Seconds(2)));
  cluster.run(Seconds(200));
  for (int i = 0; i < 100; ++i) cluster.submit(named("wrap", 1, Seconds(0.3)));
  for (int step = 0; step < 200; ++step) {
    cluster.step();
    ck_assert_double_le(cluster.open_streams(), 4);
  }
  ck_assert(cluster.run_to_end(Seconds(1)));
}

TEST(live, jobs_that_read_only_as_they_start_are_paced_and_then_not_held) {
  FakeCluster cluster(32, "FallbackSlots=4 " + site());
  cluster.measures = true;
  cluster.capacity = 4;
  // The budget alone guards the SE.
  cluster.load.reset();
  FakeJob job = named("train", 1, Seconds(47));
  job.reads_for = Seconds(2);
  std::vector<Seconds> makespans;
  for (int run = 0; run < 3; ++run) {
    const Time began = cluster.now();
    for (int i = 0; i < 32; ++i) cluster.submit(job);
    double peak = 0;
    for (int step = 0; step < 300; ++step) {
      cluster.step();
      peak = std::max(peak, cluster.open_streams());
    }
    ck_assert_msg(run == 0 || peak <= 8, "%g streams in run %d", peak, run);
    ck_assert_double_lt(charged(cluster), run == 0 ? 32 : 0.1);
    ck_assert(cluster.run_to_end(Seconds(100)));
    makespans.push_back(cluster.now() - began);
    cluster.run(Seconds(200));
  }
  for (const Seconds makespan : makespans) ck_assert_double_le(makespan / makespans.front(), 1.05);
}

TEST(live, an_overload_paces_jobs_that_import_but_does_not_stop_them) {
  FakeCluster cluster(32, site());
  cluster.measures = true;
  FakeJob job = named("train", 1, Seconds(100));
  job.reads_for = Seconds(2);
  for (int i = 0; i < 3; ++i) cluster.submit(job);
  ck_assert(cluster.run_to_end(Seconds(110)));
  cluster.load = 3;
  cluster.run(Seconds(5));
  for (int i = 0; i < 8; ++i) cluster.submit(job);
  cluster.run(Seconds(1));
  ASSERT_CONTAINS(cluster.jobs.back().reason, "jobs that read as they start");
  cluster.run(Seconds(25));
  ck_assert_int_eq(running(cluster, "train"), 8);
}

TEST(live, the_gate_knows_for_how_long_it_has_held_a_job_and_why) {
  for (const std::string mode : {"enforce", "observe"}) {
    FakeCluster cluster(1, "Slots=4", "iogate_mode=" + mode);
    cluster.submit({.weight = 0, .runtime = kLong});
    cluster.close_storage();
    cluster.run(Seconds(2));
    const JobId id = cluster.submit({});
    cluster.run(Seconds(30));
    const JobView job{.id = id, .first_id = id};
    ck_assert_double_eq_tol(cluster.engine().held_for(job).count(), mode == "enforce" ? 30 : 0,
                            0.5);
    ck_assert(cluster.engine()
                  .verdict_on(job, {{{0, true, false, 1}}, {}})
                  .waits_for(Cause::Kind::kAdmin));
  }
}

TEST(live, a_cost_survives_the_way_through_sbatch) {
  const Config config = read_config("StorageName=se1 Slots=4\nRuleName=r MinIOWeight=0.5", "", {});
  ck_assert(decode_cost_query(encode_cost_query(41)) == 41U);
  ck_assert(!decode_cost_query("#!/bin/sh\n#iogate-cost 41\n"));
  const Classification sent = Classifier(config).classify("", {.cpus = 3});
  ck_assert(!decode_cost("sbatch: Job 7 to start at 2026-01-01\n"));
  const CostAnswer got = decode_cost("sbatch: error: " + encode_cost(cost_answer(sent, config)) +
                                     "\nallocation failure\n")
                             .value_or(CostAnswer{});
  ck_assert(got.source == WeightSource::kFloor && got.rule == "r");
  ck_assert_double_eq(got.claims.at(0).slots, 1.5);
}
