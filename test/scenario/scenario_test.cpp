#include "sim/compare.hpp"
#include "sim/scenarios/catalogue.hpp"

// Last, because Check defines macros that clash with the standard library.
#include "../unit/unit.hpp"

using namespace iogate;
using namespace iogate::sim;

namespace {

/// One run of the oracle, which is all that the bounds below need.
Seconds oracle_makespan(const Scenario& scenario) {
  return run(scenario, *oracle_admission(scenario, {})).makespan;
}

void expect_near_oracle(const char* name) {
  const Scenario scenario = make_scenario(name, 2);
  const double ratio = oracle_makespan(scenario) / simulate(scenario, Contender::kIogate).makespan;
  ck_assert_msg(ratio >= 0.95, "%s: %.3f of the oracle's throughput", name, ratio);
}

double over_licences(const char* name, double count) {
  const Scenario scenario = make_scenario(name, 1);
  return simulate(scenario, Contender::kIogate).makespan /
         simulate_licences(scenario, count).makespan;
}

double ratio(const char* name, Contender ours, Contender peer) {
  const Scenario scenario = make_scenario(name, 1);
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
    const Scenario scenario = make_scenario("ample", seed);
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
  ck_assert_double_le(over_licences("bench-steady", 8), 1.05);
  ck_assert_double_le(over_licences("bench-changing", 12), 0.97);
  ck_assert_double_le(over_licences("bench-hot-file", 17), 0.55);
}

TEST(scenario, a_file_that_cannot_bear_the_usual_pace_still_beats_licences) {
  Scenario scenario = make_scenario("bench-hot-file", 1);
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
  ck_assert_double_le(ratio("bench-pilots", Contender::kBrake, Contender::kStock), 0.85);
  ck_assert_double_le(ratio("bench-steady", Contender::kBrake, Contender::kStock), 0.7);
}

TEST(scenario, neither_slows_ample_storage) {
  for (const Contender ours : {Contender::kSlots, Contender::kBrake}) {
    ck_assert_double_le(ratio("bench-ample", ours, Contender::kStock), 1.02);
  }
}

TEST(scenario, the_gate_keeps_the_transfer_queue_short_and_leaves_cores_to_other_work) {
  Scenario scenario = make_scenario("bench-staged", 1);
  scenario.workload.jobs.insert(scenario.workload.jobs.end(), 60, {.activity = {Seconds(10)}});
  const Result slots = simulate(scenario, Contender::kSlots);
  ck_assert_double_le(slots.makespan / simulate(scenario, Contender::kQueue).makespan, 0.95);
}
