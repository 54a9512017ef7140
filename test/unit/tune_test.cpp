#include "tools/tune/tune.hpp"

#include <cmath>

#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/catalogue.hpp"
#include "tools/sim/scenarios/workload.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::tune;

namespace {

constexpr double kStreamRate = 50e6;

/// Demand swings between `least` and `most` streams. A slot opens two, and the load reads 1 at 100.
report::Track history_of(const sim::Curve& curve, double least, double most, std::uint64_t seed,
                         double noise = 0.1) {
  sim::Random random(seed);
  report::Track track{"se1"};
  for (int i = 0; i < 1200; ++i) {
    const double streams = least * std::pow(most / least, 0.5 + std::sin(i / 25.0) / 2);
    const double throughput = curve.throughput(streams) * kStreamRate * random.factor(noise);
    track.points.push_back({.time = Seconds(5 * i),
                            .load = streams / 100 * random.factor(noise),
                            .throughput = throughput,
                            .streams = streams,
                            .slots_used = streams / 2});
  }
  return track;
}

CurveEstimate estimate_of(const report::Track& track) {
  std::vector<Reading> readings;
  readings.reserve(track.points.size());
  for (const report::Point& point : track.points) {
    readings.push_back({point.streams.value(), point.throughput.value()});
  }
  return estimate_curve(readings);
}

sim::Curve curve_of(std::string_view shape) { return sim::Curve(sim::named_shape(shape, 64)); }

Config config_of(const Suggestion& suggestion) {
  return read_config(suggestion.storage_line, "line", read_settings(suggestion.parameters, "keys"));
}

}  // namespace

TEST(tune, recovers_known_curves) {
  for (const char* shape : {"plateau", "collapse", "cliff", "gradual"}) {
    const sim::Curve curve = curve_of(shape);
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      const Suggestion found = suggest(history_of(curve, 8, 400, seed), true, seed);
      ck_assert_msg(found.conclusive(), "%s: %s", shape, found.doubt.c_str());
      const double streams = 2 * config_of(found).resources.at(0).slots.value();
      ck_assert_msg(
          curve.throughput(streams) > 0.95 * curve.peak() && streams < 1.3 * curve.optimum(),
          "%s: %g streams", shape, streams);
      ck_assert_double_eq_tol(found.curve.best_throughput / kStreamRate / curve.peak(), 1, 0.05);
      ck_assert_double_eq_tol(config_of(found).settings.high, 1.25 * streams / 100, streams / 1000);
    }
  }
}

// A bump may add 4% by 750 streams, which is a true gain. No later one counts.
TEST(tune, bumps_on_a_plateau_are_no_peak) {
  std::vector<double> optima;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    sim::Random random(seed);
    std::vector<Reading> bumpy{{500, 500}};
    for (int i = 1; i <= 6; ++i) {
      bumpy.push_back({500 * std::pow(1.5, i), 500 * random.uniform(0.96, 1.04)});
    }
    const CurveEstimate found = estimate_of(history_of(sim::Curve(bumpy), 40, 5000, seed));
    ck_assert(found.peak == CurveEstimate::Peak::kFound);
    ck_assert_msg(found.optimum > 475 && found.optimum < 750, "%g streams", found.optimum);
    optima.push_back(found.optimum);
  }
  ck_assert_double_lt(range_of(optima).median, 600);
}

TEST(tune, finds_the_top_of_any_shape_at_any_scale) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    sim::Random random(seed);
    const sim::Shape shape{.knee = random.log_uniform(0.5, 20'000),
                           .sharpness = random.log_uniform(3, 20),
                           .onset = random.uniform(0.8, 1.6),
                           .collapse = random.chance(0.3) ? 0 : random.log_uniform(0.15, 3),
                           .steepness = random.uniform(1, 2),
                           .floor = random.uniform(0.05, 0.4)};
    const sim::Curve curve(shape);
    const CurveEstimate found =
        estimate_of(history_of(curve, shape.knee / 8, shape.knee * 8, seed));
    const double served = curve.throughput(found.optimum) / curve.peak();
    ck_assert_msg(found.peak == CurveEstimate::Peak::kFound && served > 0.93 &&
                      found.optimum < 1.3 * curve.optimum(),
                  "seed %d: %g streams for %g serve %g", static_cast<int>(seed), found.optimum,
                  curve.optimum(), served);
  }
}

// Creates a second against processes on Cirrus, from hpc-uk/archer-benchmarks.
TEST(tune, finds_where_a_measured_curve_stops_rising) {
  const sim::Curve curve({{36, 5420},
                          {72, 12978},
                          {144, 24672},
                          {288, 38696},
                          {576, 53811},
                          {1152, 51713},
                          {2304, 54893},
                          {4608, 43130}});
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const CurveEstimate found = estimate_of(history_of(curve, 36, 4608, seed));
    ck_assert(found.peak == CurveEstimate::Peak::kFound);
    ck_assert_double_eq_tol(found.optimum, 576, 86);
  }
}

TEST(tune, the_range_widens_with_the_noise) {
  const auto width = [](double noise) {
    const Suggestion found = suggest(history_of(curve_of("collapse"), 8, 400, 1, noise), true, 1);
    const Range range = found.range(&CurveEstimate::best_throughput);
    return range.high / range.low - 1;
  };
  ck_assert_double_gt(width(0.3), 3 * width(0.02));
}

TEST(tune, never_finds_a_peak_in_storage_that_was_not_pushed) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const Suggestion found =
        suggest(history_of(curve_of("collapse"), 4, 50, seed, 0.2), true, seed);
    ASSERT_CONTAINS(found.doubt, "never pushed past its peak");
    ck_assert(config_of(found).resources.at(0).control.kind == ControllerKind::kAuto);
    ck_assert(!config_of(found).resources.at(0).slots);
  }
}

TEST(tune, says_why_else_the_history_cannot_tell) {
  const sim::Curve curve = curve_of("collapse");
  ASSERT_CONTAINS(suggest(history_of(curve, 100, 400, 1), true, 1).doubt, "at or past its peak");
  ASSERT_CONTAINS(suggest(history_of(curve, 60, 70, 1), true, 1).doubt, "shows no curve");
  report::Track blind = history_of(curve, 8, 400, 1);
  for (report::Point& point : blind.points) point.throughput.reset();
  ASSERT_CONTAINS(suggest(blind, true, 1).doubt, "Only 0 readings");
  ASSERT_TEXT(suggest(blind, true, 1).storage_line, "StorageName=se1 Controller=auto");
}

TEST(tune, a_name_cannot_add_keys_to_the_line) {
  for (const char* name : {"se1 PrestageCommand=x", "se1\nse2"}) {
    ASSERT_CONTAINS(unit::error_of([&] { suggest({name}, true, 1); }), "not the name of an SE");
  }
}

TEST(tune, a_counter_glitch_is_no_peak) {
  report::Track track = history_of(curve_of("collapse"), 8, 400, 1);
  track.points[90].throughput = 1e15;
  ck_assert_double_eq_tol(suggest(track, true, 1).curve.optimum, 64, 10);
}

TEST(tune, leaves_room_for_other_clients) {
  report::Track track = history_of(curve_of("collapse"), 8, 400, 1);
  for (report::Point& point : track.points) {
    point.streams = std::max(*point.streams, 20.0);
    point.throughput = std::max(*point.throughput, *point.streams == 20 ? 20 * kStreamRate : 0);
    point.slots_used = *point.streams - 20;
  }
  const Suggestion found = suggest(track, false, 1);
  ck_assert_double_eq_tol(found.slots.value(), found.curve.optimum - 20, 0.01);
  ck_assert(config_of(found).resources.at(0).high.has_value());
  ASSERT_TEXT(found.parameters, "iogate_mode=enforce");
}

TEST(tune, works_from_throughput_alone) {
  report::Track track = history_of(curve_of("collapse"), 8, 400, 1);
  for (report::Point& point : track.points) point.streams = point.load = std::nullopt;
  const ControlConfig control = config_of(suggest(track, true, 1)).resources.at(0).control;
  ck_assert(control.kind == ControllerKind::kAuto);
  ck_assert_double_eq_tol(control.initial_slots, 32, 5);
}

TEST(tune, predicts_the_gain_that_the_true_curve_gives) {
  const sim::Curve curve = curve_of("collapse");
  const Suggestion found = suggest(history_of(curve, 8, 400, 1), true, 1);
  sim::Random random(1);
  sim::Trace trace{.workload = sim::generate({{.count = 500, .runtime = Seconds(60)}}, random)};
  trace.peak_cores = 128;
  const auto traces = [&](int /*run*/) { return trace; };
  const Range gain = predict(found, traces, std::nullopt, 1).throughput.ratio.value();

  sim::Scenario truth = sim::trace_scenario(trace);
  truth.storage.curve = curve;
  for (sim::Job& job : truth.workload.jobs) job.activity.streams *= 2;
  const Seconds stock = sim::simulate(truth, sim::Contender::kStock).makespan;
  const double true_gain = stock / sim::simulate_licences(truth, found.slots.value()).makespan;
  ck_assert_double_gt(true_gain, 1.5);
  ck_assert_double_eq_tol(gain.median / true_gain, 1, 0.07);
  ck_assert(gain.low < gain.median && gain.median < gain.high);
}
