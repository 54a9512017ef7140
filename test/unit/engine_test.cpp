// Jobs make progress. Each property is tried on seeded random workloads.

#include <algorithm>
#include <random>

#include "fake_cluster.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::FakeCluster;
using unit::FakeJob;

namespace {

constexpr unsigned kSeeds = 25;
constexpr const char* kNeverOverdue = "iogate_max_wait=100000";

struct Dice {
  explicit Dice(unsigned seed) : random(seed) {}
  std::uint32_t between(std::uint32_t least, std::uint32_t most) {
    return least + random() % (most - least + 1);
  }
  Seconds seconds(std::uint32_t least, std::uint32_t most) {
    return Seconds(between(10 * least, 10 * most) / 10.0);
  }

  std::mt19937 random;
};

FakeJob random_job(Dice& dice, std::uint32_t most_cpus) {
  const Seconds runtime = dice.seconds(2, 12);
  return {.weight = dice.between(2, 10) / 10.0,
          .cpus = dice.between(1, most_cpus),
          .runtime = runtime,
          .time_limit = dice.between(0, 1) == 0 ? Seconds::max() : 2 * runtime,
          .priority = dice.between(1, 3)};
}

/// The waiting job that the scheduler would start first, if the gate let it.
const FakeJob* first_in_line(const FakeCluster& cluster) {
  const FakeJob* first = nullptr;
  for (const FakeJob& job : cluster.jobs) {
    if (job.started || job.is_blocked) continue;
    if (first == nullptr || job.priority > first->priority) first = &job;
  }
  return first;
}

std::ptrdiff_t started_jobs(const FakeCluster& cluster) {
  return std::count_if(cluster.jobs.begin(), cluster.jobs.end(),
                       [](const FakeJob& job) { return job.started.has_value(); });
}

struct WideJobCase {
  double wide_weight;
  /// Of the narrow jobs that are IO-bound.
  double narrow_weight;
  std::function<double(double seconds)> load;
};

/// A job for all 8 CPUs, first in priority, on a cluster that narrow jobs keep full.
Seconds wait_of_wide_job(const WideJobCase& setting, unsigned seed, const std::string& mode) {
  FakeCluster cluster(8, "Slots=8", "iogate_mode=" + mode);
  Dice dice(seed);
  cluster.run(Seconds(1));
  for (int i = 0; i < 150; ++i) {
    const Seconds runtime = dice.seconds(15, 40);
    cluster.submit({.weight = i % 2 == 0 ? setting.narrow_weight : 0,
                    .runtime = runtime,
                    .time_limit = seed % 2 == 0 ? Seconds::max() : Seconds(60)});
  }
  cluster.run(Seconds(2));
  const JobId wide =
      cluster.submit({.weight = setting.wide_weight, .cpus = 8, .priority = 100'000});
  const double phase = dice.seconds(0, 25).count();
  for (int step = 0; step < 3000 && !cluster.jobs[wide].started; ++step) {
    cluster.load = setting.load(phase + step / 10.0);
    cluster.step();
  }
  return cluster.jobs[wide].waited();
}

void expect_wide_job_on_time(const WideJobCase& setting) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const double stock = wait_of_wide_job(setting, seed, "off").count();
    const double gated = wait_of_wide_job(setting, seed, "enforce").count();
    ck_assert_msg(gated <= 1.5 * stock, "seed %u: %g s, and %g s with no gate", seed, gated, stock);
  }
}

}  // namespace

TEST(engine, a_first_in_line_that_fits_is_not_left_waiting) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    FakeCluster cluster(dice.between(8, 40), "Slots=8 Pace=1", kNeverOverdue);
    cluster.load = seed % 2 == 0 ? 0.3 : 0.7;
    Time progress_at = cluster.now();
    for (int step = 0; step < 1200; ++step) {
      if (dice.between(0, 25) == 0) cluster.submit(random_job(dice, 8));
      if (!cluster.jobs.empty() && dice.between(0, 10) == 0) {
        cluster.set_blocked(dice.between(0, cluster.jobs.size() - 1), dice.between(0, 1) == 0);
      }
      const std::ptrdiff_t before = started_jobs(cluster);
      cluster.step();
      ck_assert_msg(fits(cluster.slots_in_use(), 8), "seed %u went over the budget", seed);
      const FakeJob* first = first_in_line(cluster);
      const bool could_start = first != nullptr && first->cpus <= cluster.idle_cpus() &&
                               fits(cluster.slots_in_use() + first->weight * first->cpus, 8);
      if (!could_start || started_jobs(cluster) > before) progress_at = cluster.now();
      // The pace may take one poll interval, and a change that no event reports one more second.
      ck_assert_msg(cluster.now() - progress_at < Seconds(2.1), "seed %u, step %d", seed, step);
    }
    for (JobId id = 0; id < cluster.jobs.size(); ++id) cluster.set_blocked(id, false);
    ck_assert_msg(cluster.run_to_end(Seconds(1000)), "seed %u left jobs waiting", seed);
  }
}

TEST(engine, jobs_that_the_scheduler_cannot_start_hold_up_nobody) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    FakeCluster cluster(64, "Slots=8 Pace=1", seed % 2 == 0 ? kNeverOverdue : "iogate_max_wait=5");
    cluster.submit({.runtime = Seconds(1000)});
    cluster.run(Seconds(1));
    const std::uint32_t wide_jobs = dice.between(1, 60);
    for (std::uint32_t i = 0; i < wide_jobs; ++i) cluster.submit({.cpus = 8, .priority = 2});
    const JobId narrow = cluster.submit({});
    cluster.run(dice.seconds(1, 10));
    ck_assert(!cluster.jobs[narrow].started);
    for (JobId id = 1; id < narrow; ++id) cluster.set_blocked(id, true);
    cluster.run(Seconds(1.2));
    ck_assert_msg(cluster.jobs[narrow].started.has_value(), "seed %u", seed);

    // The first of them that can start again has its turn back.
    cluster.set_blocked(wide_jobs, false);
    cluster.run(Seconds(1.2));
    const JobId late = cluster.submit({});
    cluster.run(Seconds(2));
    ASSERT_CONTAINS(cluster.jobs[late].reason, "earlier jobs go first");
  }
}

TEST(engine, a_later_job_passes_the_first_only_if_that_cannot_delay_it) {
  FakeCluster cluster(64, "Slots=8 Pace=1", kNeverOverdue);
  cluster.submit({.runtime = Seconds(50), .time_limit = Seconds(60)});
  cluster.run(Seconds(1));
  const JobId wide = cluster.submit({.cpus = 8});
  const JobId slow = cluster.submit({.runtime = Seconds(100), .time_limit = Seconds(100)});
  const JobId quick = cluster.submit({.time_limit = Seconds(20)});
  ck_assert(cluster.run_to_end(Seconds(200)));
  ck_assert_double_lt(cluster.jobs[quick].waited().count(), 1);
  ck_assert_double_lt(cluster.jobs[wide].waited().count(), 50);
  ck_assert(cluster.jobs[slow].started > cluster.jobs[wide].started);
}

TEST(engine, a_wide_job_keeps_its_turn_through_short_overloads) {
  expect_wide_job_on_time({0.3, 0.5, [](double at) { return std::fmod(at, 25) < 5 ? 1.1 : 0.7; }});
}

TEST(engine, a_wide_job_that_needs_the_whole_budget_keeps_its_turn) {
  expect_wide_job_on_time({1, 1, [](double) { return 0.7; }});
}

TEST(engine, a_boost_lifts_no_job_over_a_wide_one) {
  expect_wide_job_on_time({0.5, 1, [](double) { return 0.1; }});
}

TEST(engine, a_long_overload_gives_a_wide_jobs_nodes_to_cpu_bound_jobs) {
  FakeCluster cluster(8, "Slots=8");
  cluster.submit({.weight = 0, .runtime = Seconds(5)});
  cluster.run(Seconds(1));
  cluster.submit({.cpus = 8, .priority = 2});
  const JobId later = cluster.submit({.weight = 0});
  cluster.run(Seconds(2));
  cluster.load = 1.5;
  cluster.run(Seconds(8));
  ck_assert(!cluster.jobs[later].started);
  cluster.run(Seconds(6));
  ck_assert(cluster.jobs[later].started.has_value());
}

TEST(engine, jobs_that_wait_for_their_children_never_deadlock) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    const std::uint32_t slots = dice.between(1, 8);
    FakeCluster cluster(200, "Slots=" + std::to_string(slots), "iogate_max_wait=20");
    cluster.load = 0.05;
    for (std::uint32_t i = dice.between(1, 2 * slots + 2); i > 0; --i) {
      cluster.submit({.runtime = dice.seconds(1, 5),
                      .priority = dice.between(1, 2),
                      .child_cpus = dice.between(1, 10)});
      if (dice.between(0, 1) == 0) cluster.submit(random_job(dice, 4));
    }
    ck_assert_msg(cluster.run_to_end(Seconds(600)), "seed %u left jobs waiting", seed);
  }
}

TEST(engine, the_budget_is_passed_only_on_storage_known_to_be_underused) {
  const auto starts = [](std::optional<double> load, bool closed) {
    FakeCluster cluster(64, "Slots=1 FallbackSlots=1", "iogate_max_wait=20");
    cluster.submit({.runtime = Seconds(1000)});
    cluster.run(Seconds(1));
    cluster.load = load;
    if (closed) cluster.close_storage();
    for (int i = 0; i < 20; ++i) cluster.submit({.runtime = Seconds(1000)});
    cluster.run(Seconds(30));
    return started_jobs(cluster) - 1;
  };
  // One when they become overdue, and one more every two seconds.
  ck_assert_int_eq(starts(0.1, false), 5);
  ck_assert_int_eq(starts(0.1, true), 0);
  ck_assert_int_eq(starts(0.7, false), 0);
  ck_assert_int_eq(starts(std::nullopt, false), 0);
}

TEST(engine, a_job_with_a_reservation_goes_ahead_of_overdue_ones) {
  FakeCluster cluster(64, "Slots=1", "iogate_max_wait=5");
  cluster.submit({.runtime = Seconds(20)});
  const JobId overdue = cluster.submit({});
  cluster.run(Seconds(10));
  const JobId reserved = cluster.submit({.is_reserved = true});
  ck_assert(cluster.run_to_end(Seconds(100)));
  ck_assert(cluster.jobs[reserved].started < cluster.jobs[overdue].started);
}

TEST(engine, a_cpu_bound_job_starts_at_once_behind_100000_held_jobs) {
  FakeCluster cluster(64, "Slots=8");
  cluster.load = 1.5;
  cluster.cost_per_job = Seconds(2e-6);
  cluster.run(Seconds(1));
  for (int i = 0; i < 100'000; ++i) cluster.submit({.priority = 2});
  const JobId cpu_bound = cluster.submit({.weight = 0.1});
  cluster.step();
  ck_assert_double_eq(cluster.jobs[cpu_bound].waited().count(), 0);

  cluster.run(Seconds(20));
  ck_assert_uint_eq(cluster.engine().parked_jobs(), 100'000);
  ck_assert_double_lt(cluster.longest_slice.count(), 1.1 * SweepTimer::kSlice.count());
  ck_assert_double_lt(cluster.sweeping_time.count(), 0.1 * 20);
}

TEST(engine, starts_between_the_slices_of_a_sweep_keep_the_budget) {
  for (unsigned seed = 0; seed < kSeeds / 5; ++seed) {
    Dice dice(seed);
    FakeCluster cluster(24, "Slots=8", kNeverOverdue);
    cluster.cost_per_job = Seconds(0.001);
    for (int i = 0; i < 100; ++i) cluster.submit(random_job(dice, 4));
    for (int step = 0; started_jobs(cluster) < 100; ++step) {
      ck_assert_msg(step < 10'000, "seed %u left jobs waiting", seed);
      cluster.step();
      ck_assert_msg(fits(cluster.slots_in_use(), 8), "seed %u went over the budget", seed);
    }
  }
}

TEST(engine, jobs_that_change_between_the_slices_of_a_sweep_are_judged_as_they_are_now) {
  const std::vector<std::string> tags{"IOWeight=0",
                                      "IOWeight=1",
                                      "IOWeight=0.5",
                                      "IOStreams=1",
                                      R"(IOWeight=0; InputData="/a")",
                                      R"(IOWeight=1; InputData={"/a", "/b", "/c"})",
                                      R"(IOWeight=1; StorageElement={"se2", "se1"})",
                                      R"(IOWeight=1; StorageElement="se2"; InputData="/b")"};
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    const auto any_tag = [&] { return tags[dice.between(0, tags.size() - 1)]; };
    FakeCluster cluster(48, "Slots=8 Default=yes\nStorageName=se2 Slots=4", "iogate_max_wait=2");
    // Every look at a job ends a slice, so the changes fall into every stage of a sweep.
    cluster.cost_per_job = SweepTimer::kSlice;
    cluster.time_per_clock_reading = SweepTimer::kSlice;
    for (int i = 0; i < 60; ++i) {
      cluster.submit({.cpus = dice.between(1, 4),
                      .runtime = dice.seconds(20, 60),
                      .name = "job",
                      .comment = any_tag()});
    }
    int changes = 0;
    cluster.between_slices = [&] {
      for (int i = 0; i < 3 && changes < 3000; ++i, ++changes) {
        cluster.update(dice.between(0, 59), [&](FakeJob& job) {
          if (dice.between(0, 2) > 0) job.comment = any_tag();
          if (dice.between(0, 2) == 0) job.cpus = dice.between(1, 4);
        });
      }
      const Gate& gate = cluster.engine().gate();
      ck_assert_msg(fits(gate.account(0).used, 8) && fits(gate.account(1).used, 4),
                    "seed %u went over a budget", seed);
    };
    ck_assert_msg(cluster.run_to_end(Seconds(20'000)), "seed %u left jobs waiting", seed);
    ck_assert_int_gt(changes, 100);
  }
}
