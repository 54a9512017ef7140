#include "monitor/control/controller.hpp"
#include "monitor/control/score.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

Config config_of(const std::string& keys) {
  return read_config("StorageName=se1 " + keys, "iogate.conf");
}

std::unique_ptr<Controller> controller(const std::string& keys) {
  return make_controller(config_of(keys), 0);
}

std::unique_ptr<Controller> automatic(const std::string& keys = "") {
  return controller("Controller=auto Monitor=json Url=file:///load LoadPath=/load " + keys);
}

Time at(double seconds) { return Time(Seconds(seconds)); }

Observation counted(std::uint64_t started, std::uint64_t completed, std::uint64_t failed) {
  return {{}, {}, {}, Usage{.started = started, .completed = completed, .failed = failed}};
}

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
