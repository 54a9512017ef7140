#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/catalogue.hpp"

// Last, because Check defines macros that clash with the standard library.
#include "../unit/unit.hpp"

using namespace iogate;
using namespace iogate::sim;

namespace {

/// One run of the oracle, which is all that the bounds below need.
Seconds oracle_makespan(const Scenario& scenario) {
  return run(scenario, *oracle_admission(scenario, {})).makespan;
}

Scenario twice(const char* name, int seed = 1) {
  Scenario scenario = make_scenario(name, seed);
  scenario.second_pass = true;
  return scenario;
}

void expect_near_oracle(const char* name) {
  const Scenario scenario = twice(name, 2);
  const double ratio = oracle_makespan(scenario) / simulate(scenario, Contender::kIogate).makespan;
  ck_assert_msg(ratio >= 0.95, "%s: %.3f of the oracle's throughput", name, ratio);
}

double over_licences(const char* name, double count) {
  const Scenario scenario = twice(name);
  return simulate(scenario, Contender::kIogate).makespan /
         simulate_licences(scenario, count).makespan;
}

double ratio(const char* name, Contender ours, Contender peer) {
  const Scenario scenario = twice(name);
  return simulate(scenario, ours).makespan / simulate(scenario, peer).makespan;
}

}  // namespace

TEST(scenario, steady) { expect_near_oracle("steady"); }
TEST(scenario, cliff) { expect_near_oracle("cliff"); }
TEST(scenario, changing) { expect_near_oracle("changing"); }
TEST(scenario, outside) { expect_near_oracle("outside"); }
TEST(scenario, late) { expect_near_oracle("late"); }
TEST(scenario, wrong_tags) { expect_near_oracle("wrong-tags"); }
TEST(scenario, short_jobs) { expect_near_oracle("short-jobs"); }
TEST(scenario, load_only) { expect_near_oracle("load-only"); }
TEST(scenario, throughput_only) { expect_near_oracle("throughput-only"); }
TEST(scenario, low_load) { expect_near_oracle("low-load"); }
TEST(scenario, saturating) { expect_near_oracle("saturating"); }

TEST(scenario, ample_storage_costs_little) {
  // One run's makespan moves by 2% with the order of its last few long jobs.
  constexpr int kSeeds = 4;
  double sum = 0;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    const Scenario scenario = twice("ample", seed);
    sum += simulate(scenario, Contender::kStock).makespan /
           simulate(scenario, Contender::kIogate).makespan;
  }
  ck_assert_double_ge(sum / kSeeds, 0.98);
}

TEST(scenario, two_clusters_split_evenly) {
  const Result result = simulate(make_scenario("two-clusters", 1), Contender::kIogate);
  ck_assert_double_eq_tol(result.cluster_shares.at(0), 0.5, 0.12);
}

TEST(scenario, short_runs_match_the_best_licence_count) {
  ck_assert_double_le(over_licences("bench-steady", 8), 1.03);
  ck_assert_double_le(over_licences("bench-changing", 12), 1.03);
  ck_assert_double_le(over_licences("bench-cores", 12), 1.03);
  ck_assert_double_le(over_licences("bench-noisy", 9), 1.08);
  ck_assert_double_le(over_licences("bench-hot-file", 17), 0.6);
  ck_assert_double_le(ratio("bench-staged", Contender::kIogate, Contender::kLicences), 1.0);
  ck_assert_double_le(ratio("bench-ample-readers", Contender::kIogate, Contender::kStock), 1.02);
}

TEST(scenario, fixed_slots_count_the_streams_that_the_monitor_has_yet_to_see) {
  Scenario scenario = make_scenario("bench-staged", 1);
  scenario.config.resources[0].control.kind = ControllerKind::kThreshold;
  scenario.config.resources[0].slots = 4;
  ck_assert(simulate(scenario, Contender::kIogate).makespan <
            simulate(scenario, Contender::kLicences).makespan);
}

TEST(scenario, one_figure_is_enough_with_or_without_the_job_service) {
  for (const bool has_tags : {true, false}) {
    for (const SensorSpec& sensor :
         {SensorSpec{.throughput = false, .streams = false}, SensorSpec{.throughput = false},
          SensorSpec{.load = LoadFigure::kNone, .streams = false}}) {
      Scenario scenario = twice("bench-steady");
      scenario.sensor = sensor;
      scenario.has_tags = has_tags;
      ck_assert_double_le(
          simulate(scenario, Contender::kIogate).makespan / simulate_licences(scenario, 8).makespan,
          1.15);
    }
  }
}

TEST(scenario, a_file_that_needs_no_pacing_is_soon_not_paced) {
  Scenario scenario = twice("bench-hot-file");
  scenario.storage.file_curve.reset();
  for (Job& job : scenario.workload.jobs) job.activity.runtime /= 4;
  ck_assert_double_le(simulate(scenario, Contender::kIogate).makespan /
                          simulate(scenario, Contender::kStock).makespan,
                      1.15);
}

TEST(scenario, a_file_that_cannot_bear_the_usual_pace_still_beats_licences) {
  Scenario scenario = twice("bench-hot-file");
  for (Job& job : scenario.workload.jobs) job.activity.file_read = Seconds(2);
  ck_assert_double_lt(simulate(scenario, Contender::kIogate).makespan.count(),
                      simulate(scenario, Contender::kLicences).makespan.count());
}

TEST(scenario, transfer_slots_match_a_queue_in_the_server) {
  ck_assert_double_le(ratio("bench-staged", Contender::kSlots, Contender::kQueue), 1.05);
  ck_assert_double_le(ratio("bench-pilots", Contender::kSlots, Contender::kQueue), 1.0);
}

TEST(scenario, the_brake_helps_jobs_that_have_no_tags) {
  ck_assert_double_le(ratio("bench-staged", Contender::kBrake, Contender::kStock), 0.5);
  ck_assert_double_le(ratio("bench-pilots", Contender::kBrake, Contender::kStock), 0.88);
  ck_assert_double_le(ratio("bench-steady", Contender::kBrake, Contender::kStock), 0.7);
}

TEST(scenario, neither_slows_ample_storage) {
  for (const Contender ours : {Contender::kSlots, Contender::kBrake}) {
    ck_assert_double_le(ratio("bench-ample", ours, Contender::kStock), 1.02);
  }
}

TEST(scenario, the_gate_keeps_the_transfer_queue_short_and_leaves_cores_to_other_work) {
  Scenario scenario = twice("bench-staged");
  scenario.workload.jobs.insert(scenario.workload.jobs.end(), 60, {.activity = {Seconds(10)}});
  const Result slots = simulate(scenario, Contender::kSlots);
  ck_assert_double_le(slots.makespan / simulate(scenario, Contender::kQueue).makespan, 0.95);
}

namespace {

/// With the default poll interval, as when iogate.conf has only JobService and a Mount.
Scenario undescribed(const char* name, int seed) {
  Scenario scenario = make_scenario(name, seed);
  scenario.config = default_config();
  scenario.sensor.noise = 0.1;
  return scenario;
}

/// The makespans of the first and the second pass under Monitor=nodes are within these multiples.
void expect_nodes_within(Scenario scenario, Seconds peer, double first, double second) {
  for (const double bound : {first, second}) {
    const double ratio = simulate(scenario, Contender::kNodes).makespan / peer;
    ck_assert_msg(ratio <= bound, "%s, seed %d, pass %d: %.3f", scenario.name.c_str(),
                  static_cast<int>(scenario.seed), scenario.second_pass ? 2 : 1, ratio);
    scenario.second_pass = true;
  }
}

Seconds stock_makespan(const Scenario& scenario) {
  return simulate(scenario, Contender::kStock).makespan;
}

}  // namespace

TEST(scenario, nodes_rein_in_the_first_storm) {
  for (int seed = 1; seed <= 3; ++seed) {
    const Scenario scenario = undescribed("bench-steady", seed);
    expect_nodes_within(scenario, simulate_licences(scenario, 8).makespan, 1.25, 1.15);
  }
}

TEST(scenario, nodes_do_not_take_the_floor_of_a_thrashing_cache_for_a_plateau) {
  for (int seed = 1; seed <= 3; ++seed) {
    Scenario scenario = undescribed("bench-steady", seed);
    scenario.storage.curve = Curve({{7, 6.8}, {8, 4}, {9, 2}});
    expect_nodes_within(scenario, simulate_licences(scenario, 7).makespan, 1.35, 1.2);
  }
}

TEST(scenario, nodes_set_no_limit_on_healthy_storage_whatever_the_speeds_of_jobs) {
  for (int seed = 1; seed <= 3; ++seed) {
    Scenario scenario = undescribed("bench-ample-readers", seed);
    scenario.speed_spread = 0.5 * seed;
    expect_nodes_within(scenario, stock_makespan(scenario), 1.12, 1.03);
  }
}

TEST(scenario, nodes_keep_their_share_of_a_crowded_plateau) {
  for (int seed = 1; seed <= 3; ++seed) {
    Scenario scenario = undescribed("bench-steady", seed);
    scenario.storage.curve = Curve(named_shape("plateau", 8));
    scenario.storage.epochs = {{.outside = 4.0 * seed}};
    expect_nodes_within(scenario, stock_makespan(scenario), 1.3, 1.1);
  }
}

TEST(scenario, nodes_leave_no_low_limit_after_a_slow_spell) {
  for (int seed = 1; seed <= 3; ++seed) {
    Scenario scenario = undescribed("bench-ample-readers", seed);
    scenario.storage.epochs = {{.from = Seconds(20), .speed = 0.3},
                               {.from = Seconds(30 + 20 * seed)}};
    expect_nodes_within(scenario, stock_makespan(scenario), 1.12, 1.12);
  }
}
