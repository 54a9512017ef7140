#include "trial.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "sim/compare.hpp"
#include "sim/scenarios/catalogue.hpp"
#include "sim/scenarios/workload.hpp"
#include "util/error.hpp"

namespace iogate::bench {
namespace {

/// A burst of jobs that each read one file at a steady rate, from a server whose throttle is enough
/// for eight of them. CPU-bound jobs wait behind them.
sim::Scenario xrootd_scenario(std::uint64_t seed) {
  sim::Scenario scenario = sim::make_scenario("bench-steady", seed);
  scenario.storage.curve = sim::Curve(std::vector{sim::Curve::Point{8, 8}});
  scenario.storage.stream_rate = 1 << 20;
  scenario.sensor.load = sim::LoadFigure::kNone;
  scenario.sensor.counter_delay = 1;
  // For xrdcp to start and log in.
  scenario.cluster.start_delay += Seconds(0.3);
  sim::Random random(seed);
  const sim::JobKind readers{.count = 160, .runtime = Seconds(5), .spread = 0};
  const sim::JobKind others{.count = 120, .runtime = Seconds(18), .spread = 0, .weight = 0};
  scenario.workload = sim::generate({readers}, random);
  for (const sim::Job& job : sim::generate({others}, random).jobs) {
    scenario.workload.jobs.push_back(job);
  }
  return scenario;
}

bool takes_licence(const sim::Job& job) { return job.weight > 0; }

std::string comment_of(const sim::Job& job) {
  std::string comment = fmt::format("IOWeight={}", job.weight);
  if (job.activity.file != 0) {
    comment += fmt::format("; InputData=\"lfn:/bench/{}.root\"", job.activity.file);
  }
  return comment;
}

/// Neighbours with the same tag make one job array, which is far cheaper to submit.
Json arrays_of(const std::vector<sim::Job>& jobs) {
  Json arrays = Json::array();
  for (std::size_t first = 0, end = 0; first < jobs.size(); first = end) {
    const std::string comment = comment_of(jobs[first]);
    while (end < jobs.size() && comment_of(jobs[end]) == comment) ++end;
    arrays.push(Json::object({{"tasks", fmt::format("{}-{}", first, end - 1)},
                              {"comment", comment},
                              {"reads", takes_licence(jobs[first])},
                              {"seconds", jobs[first].activity.runtime.count()}}));
  }
  return arrays;
}

Json contender(const sim::Result& result) {
  return Json::object({{"name", result.name},
                       {"licences", result.licences},
                       {"simulated", result.makespan.count()}});
}

/// Adds the simulator's best licence count, and `reach` more on either side of it.
void add_licences(Json& contenders, sim::Scenario scenario, const char* name, int reach) {
  for (sim::Job& job : scenario.workload.jobs) job.weight = takes_licence(job) ? 1 : 0;
  const double best = sim::simulate(scenario, sim::Contender::kLicences).licences.value();
  const double step = std::max(1.0, std::floor(best / 8));
  std::set<double> counts;
  for (int steps = -reach; steps <= reach; ++steps) {
    counts.insert(std::clamp<double>(best + steps * step, 1, scenario.cluster.cores));
  }
  for (const double count : counts) {
    sim::Result result = sim::simulate_licences(scenario, count);
    result.name = name;
    contenders.push(contender(result));
  }
}

Json contenders_of(const sim::Scenario& scenario) {
  Json contenders = Json::array();
  contenders.push(contender(sim::simulate(scenario, sim::Contender::kStock)));
  add_licences(contenders, scenario, "licences", 2);
  sim::Scenario without_epilog = scenario;
  without_epilog.cluster.pass_interval = Seconds(1);
  add_licences(contenders, without_epilog, "plain", 1);
  contenders.push(contender(sim::simulate(scenario, sim::Contender::kIogate)));
  return contenders;
}

Trial named_trial(std::string_view name, std::uint64_t seed) {
  const auto scenario = [&] { return sim::make_scenario(fmt::format("bench-{}", name), seed); };
  if (name == "steady") return {scenario(), "Steady storage", 1.05};
  if (name == "changing") return {scenario(), "Capacity falls to a third and recovers", 0.92};
  if (name == "hot-file") return {scenario(), "Every job starts on one hot file", 0.55};
  if (name == "xrootd") {
    return {xrootd_scenario(seed), "Throttled server, CPU-bound jobs behind", std::nullopt, false};
  }
  throw Error("there is no scenario '{}'; choose from steady, changing, hot-file, xrootd", name);
}

}  // namespace

Trial make_trial(std::string_view name, std::uint64_t seed) {
  Trial trial = named_trial(name, seed);
  // An array has one owner.
  for (sim::Job& job : trial.scenario.workload.jobs) job.user = 0;
  return trial;
}

Json plan(const Trial& trial) {
  const sim::Scenario& scenario = trial.scenario;
  const sim::StorageSpec& storage = scenario.storage;
  const Config& config = scenario.config;
  return Json::object({{"title", trial.title},
                       {"target", trial.target},
                       {"modelled", trial.modelled},
                       {"jobs", scenario.workload.jobs.size()},
                       {"cores", scenario.cluster.cores},
                       {"ideal", sim::ideal_makespan(scenario).count()},
                       {"poll_interval", config.poll_interval.count()},
                       {"stale_after", config.stale_after.count()},
                       {"same_file_window", config.settings.same_file_window.count()},
                       {"stream_rate", std::lround(storage.stream_rate)},
                       {"peak_rate", std::lround(storage.curve.peak() * storage.stream_rate)},
                       {"arrays", arrays_of(scenario.workload.jobs)},
                       {"contenders", contenders_of(scenario)}});
}

}  // namespace iogate::bench
