#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "control/controller.hpp"
#include "control/score.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

Config config_of(const std::string& keys) {
  return read_config("StorageName=se1 " + keys, "iogate.conf");
}

std::unique_ptr<Controller> controller(const std::string& keys) {
  return make_controller(config_of(keys), 0, 1);
}

std::unique_ptr<Controller> automatic(const std::string& keys = "") {
  return controller("Controller=auto Monitor=json Url=file:///load LoadPath=/load " + keys);
}

Time at(double seconds) { return Time(Seconds(seconds)); }

Observation counted(std::uint64_t started, std::uint64_t completed, std::uint64_t failed) {
  return {{}, {}, {}, Usage{.started = started, .completed = completed, .failed = failed}};
}

/// Jobs of one slot that fill the budget at once and give it back at once.
struct Plant {
  std::function<Observation(double jobs)> read;
  double demand = 1e6;
  double budget = 0;
  double ended = 0;

  Advice run(Controller& control, int polls) {
    Advice advice;
    for (int poll = 0; poll < polls; ++poll) {
      const double jobs = std::min(std::floor(budget), demand);
      ended += jobs / 20;
      Observation seen = read(jobs);
      seen.usage = Usage{.slots_used = jobs,
                         .running = static_cast<int>(jobs),
                         .held_for_budget = demand > jobs ? 1 : 0,
                         .completed = static_cast<std::uint64_t>(ended)};
      advice = control.update(seen, at(poll));
      budget = advice.budget.value_or(0);
    }
    return advice;
  }
};

Observation peak_at_40(double jobs) {
  return {{}, 1e6 * (jobs <= 40 ? jobs : 1600 / jobs), jobs, {}};
}

Observation load_1_at_40(double jobs) { return {jobs / 40, {}, {}, {}}; }

}  // namespace

TEST(control, score_matches_swift) {
  ck_assert_double_eq_tol(scaled_score(229.804), 93.821342, 1e-6);
  ck_assert_double_eq_tol(scaled_score(-10), 0.038934, 1e-6);
  ck_assert_double_eq_tol(scaled_score(5), 10, 1e-9);
  const Advice advice = controller("Controller=score InitialRawScore=229.804")->update({}, at(0));
  ck_assert_double_eq_tol(advice.budget.value_or(0), 19.764, 1e-3);
  ASSERT_CONTAINS(advice.reason, "score 93.821 (raw 229.804)");
}

TEST(control, score_credits_starts_and_survives_a_counter_reset) {
  const auto score = controller("Controller=score");
  ck_assert_double_eq_tol(score->update(counted(7, 7, 0), at(0)).budget.value_or(0), 1.2, 1e-9);
  ck_assert_double_eq_tol(score->update(counted(57, 7, 0), at(1)).budget.value_or(0), 3, 1e-9);
  ASSERT_CONTAINS(score->update(counted(10, 40, 0), at(2)).reason, "raw 10.000");
  const auto restarted = controller("Controller=score");
  restarted->restore(Json::parse(score->save().dump()));
  ASSERT_CONTAINS(restarted->update(counted(10, 40, 0), at(3)).reason, "raw 10.000");
}

TEST(control, score_backs_off_after_failures_even_when_filled) {
  const auto score = controller("Controller=score FillTo=6");
  ck_assert_double_eq(score->update(counted(0, 0, 0), at(0)).budget.value_or(0), 6);
  ASSERT_CONTAINS(score->update(counted(30, 0, 30), at(1)).reason, "backing off 102.4 s");
  ck_assert_double_eq(score->update(counted(30, 0, 30), at(103)).budget.value_or(1), 0);
  ck_assert_double_eq_tol(score->update(counted(30, 0, 30), at(104)).budget.value_or(0), 1.008,
                          1e-3);
}

TEST(control, settings_are_checked) {
  const std::vector<int> codes{5, 50, 51, 52};
  ck_assert(config_of("Controller=score FailureCodes=5,50-52").resources[0].control.failure_codes ==
            codes);
  ASSERT_CONTAINS(unit::error_of([] { config_of("Controller=score FailureCodes=0"); }), "1 to 255");
  ASSERT_CONTAINS(unit::error_of([] { automatic("Throttle=1"); }), "Throttle");
}

TEST(control, auto_settles_at_the_peak_and_says_why) {
  const auto control = automatic();
  Plant plant{peak_at_40};
  ASSERT_CONTAINS(plant.run(*control, 200).reason, "the peak is expected at");
  for (int poll = 0; poll < 300; ++poll) {
    plant.run(*control, 1);
    ck_assert_double_eq_tol(plant.budget, 41, 7);
  }
}

TEST(control, auto_follows_a_load_within_its_ceiling) {
  Plant plant{load_1_at_40};
  ASSERT_CONTAINS(plant.run(*automatic(), 100).reason, "load ");
  ck_assert_double_eq_tol(plant.budget, 41, 2);
  Plant capped{load_1_at_40};
  capped.run(*automatic("Slots=10"), 100);
  ck_assert_double_eq(capped.budget, 10);
}

TEST(control, auto_does_not_grow_unused_or_on_dead_storage) {
  Plant quiet{load_1_at_40, 3};
  quiet.budget = 4;
  quiet.run(*automatic(), 200);
  ck_assert_double_eq(quiet.budget, 4);
  Plant dead{[](double jobs) { return Observation{{}, 0, jobs, {}}; }};
  dead.run(*automatic(), 200);
  ck_assert_double_le(dead.budget, 4);
}

TEST(control, auto_keeps_its_curve_across_a_restart) {
  const auto before = automatic();
  Plant plant{peak_at_40};
  plant.run(*before, 300);
  const auto after = automatic();
  after->restore(Json::parse(before->save().dump()));
  for (int poll = 0; poll < 40; ++poll) {
    plant.run(*after, 1);
    ck_assert_double_eq_tol(plant.budget, 41, 7);
  }
}

TEST(control, auto_ignores_damaged_state_and_readings) {
  const auto control = automatic();
  control->restore(Json::parse(R"({"controller": "auto", "budget": -3, "lag": {"level": 1e9},
      "peak": {"by_streams": true, "fit": {"grid": [0, 0, 0, 0], "candidates": [[9999, 1, 0, 0]]}}})"));
  const double nan = std::numeric_limits<double>::quiet_NaN();
  ck_assert(!control->update({nan, -1, 5, Usage{}}, at(0)).budget);
  Plant plant{peak_at_40};
  plant.run(*control, 300);
  ck_assert_double_eq_tol(plant.budget, 41, 7);
}

TEST(control, auto_passes_a_step_in_load_but_not_noise) {
  const auto control = automatic();
  const auto published = [&](double load) {
    return control->update({load, {}, {}, Usage{}}, at(0)).load.value_or(-1);
  };
  for (int poll = 0; poll < 60; ++poll) published(poll % 2 == 0 ? 0.85 : 0.95);
  ck_assert_double_lt(published(1.05), 1);
  ck_assert_double_eq(published(1.6), 1.6);
}

TEST(control, auto_is_not_misled_by_first_readings_that_trail_the_jobs) {
  // Streams and MB/s, as read from an XRootD that serves eight such streams at full speed.
  const std::vector<std::vector<std::pair<double, double>>> starts{
      {{0, 0}, {4, 3.05}, {5, 4.67}, {5, 5.4}, {5, 5.53}, {5, 5.57}},
      {{4, 1.1}, {4, 2.6}, {4, 4.2}, {4, 4.2}, {4, 4.2}, {4, 4.2}}};
  for (const auto& readings : starts) {
    const auto control = automatic();
    for (const auto& [streams, rate] : readings) {
      const int jobs = std::max(static_cast<int>(streams), 4);
      const Usage usage{.slots_used = 1.0 * jobs, .running = jobs, .held_for_budget = 1};
      ck_assert_double_ge(
          control->update({{}, rate * 1e6, streams, usage}, at(0)).budget.value_or(0), jobs);
    }
  }
}

TEST(control, auto_finds_returned_capacity_among_few_jobs) {
  const auto control = automatic();
  double knee = 9;
  Plant plant{[&](double jobs) {
    return Observation{{}, 1e6 * (jobs <= knee ? jobs : knee * knee / jobs), jobs, {}};
  }};
  for (const double next : {9, 3, 9}) {
    knee = next;
    plant.run(*control, 70);
    ck_assert_double_eq_tol(plant.budget, knee + 0.5, 2);
  }
}

TEST(control, auto_follows_a_load_that_tells_of_new_capacity_at_once) {
  const auto control = automatic();
  double knee = 12;
  Plant plant{[&](double jobs) {
    return Observation{jobs / knee, 1e6 * (jobs <= knee ? jobs : knee * knee / jobs), jobs, {}};
  }};
  plant.run(*control, 40);
  knee = 4;
  plant.run(*control, 60);
  ck_assert_double_eq(std::floor(plant.budget), 4);
  knee = 12;
  plant.run(*control, 6);
  ck_assert_double_eq_tol(plant.budget, 12.5, 1.5);
}

TEST(control, auto_slows_starts_on_a_file_only_if_its_readers_pile_up) {
  for (const std::uint64_t paced_per_poll : {0, 3}) {
    const auto control = automatic();
    Usage usage;
    const auto pace = [&](double streams, double rate) {
      usage.file_paced += paced_per_poll;
      return control->update({{}, rate * 1e6, streams, usage}, at(0)).file_pace.value_or(0);
    };
    for (int poll = 0; poll < 10; ++poll) ck_assert_double_eq(pace(4, 4), 1);
    ck_assert_double_eq(pace(9, 2), paced_per_poll > 0 ? 0.01 : 1);
    ck_assert_double_eq(pace(3, 3), paced_per_poll > 0 ? 0.75 : 1);
  }
}
