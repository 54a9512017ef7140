#include "trial.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/sim/scenarios/catalogue.hpp"
#include "tools/sim/scenarios/workload.hpp"

namespace iogate::bench {
namespace {

using sim::Contender;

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

/// For test/bench/storm. The first job reads without end, and the second for four seconds.
sim::Scenario storm_scenario(std::uint64_t seed) {
  sim::Scenario scenario = sim::make_scenario("bench-steady", seed);
  scenario.storage.curve = sim::Curve(sim::Shape{.knee = 6, .sharpness = 20, .collapse = 0.8});
  scenario.workload.jobs.resize(2);
  scenario.workload.jobs[0].activity.runtime = std::chrono::hours(24);
  scenario.workload.jobs[1].activity.runtime = Seconds(4);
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
                              {"cpus", jobs[first].cpus},
                              {"reads", takes_licence(jobs[first])},
                              {"seconds", jobs[first].activity.runtime.count()}}));
  }
  return arrays;
}

/// A line of shell for each job.
std::vector<std::string> scripts_of(const std::vector<sim::Job>& jobs) {
  std::vector<std::string> scripts;
  for (const sim::Job& job : jobs) {
    std::vector<std::string> commands;
    for (const sim::Activity& phase : phases_of(job)) {
      const std::string file = phase.file != 0 ? fmt::format(" /bench/{}.root", phase.file) : "";
      commands.push_back(phase.is_copy() ? fmt::format("copy {}{}", commands.size(), file)
                                         : fmt::format("sleep {:.3f}", phase.runtime.count()));
    }
    scripts.push_back(join(commands, " && "));
  }
  return scripts;
}

Json entry_of(const sim::Result& result) {
  return Json::object({{"name", result.name},
                       {"count", result.licences ? result.licences : result.queue_length},
                       {"simulated", result.makespan.count()}});
}

/// Adds the simulator's best count, and one more on either side of it.
void add_counts(Json& entries, sim::Scenario scenario, Contender contender) {
  for (sim::Job& job : scenario.workload.jobs) job.weight = takes_licence(job) ? 1 : 0;
  const double best = entry_of(simulate(scenario, contender))["count"].number().value();
  const double step = std::max<double>(scenario.workload.jobs.front().cpus, std::floor(best / 8));
  std::set<double> counts;
  for (const double count : {best - step, best, best + step}) {
    counts.insert(std::clamp<double>(count, 1, scenario.cluster.cores));
  }
  for (const double count : counts) {
    entries.push(entry_of(contender == Contender::kQueue
                              ? simulate_queue(scenario, static_cast<int>(count))
                              : simulate_licences(scenario, count)));
  }
}

Json contenders_of(const Trial& trial) {
  Json entries = Json::array();
  std::set<Contender> contenders{Contender::kStock};
  for (const Target& target : trial.targets) contenders.insert({target.ours, target.peer});
  for (const Contender contender : contenders) {
    if (contender == Contender::kLicences || contender == Contender::kQueue) {
      add_counts(entries, trial.scenario, contender);
    } else {
      entries.push(entry_of(simulate(trial.scenario, contender)));
    }
  }
  return entries;
}

Json targets_of(const Trial& trial) {
  Json targets = Json::array();
  for (const Target& target : trial.targets) {
    targets.push(Json::object({{"ours", name_of(target.ours)},
                               {"peer", name_of(target.peer)},
                               {"target", target.ratio}}));
  }
  return targets;
}

struct Named {
  std::string_view name;
  std::string_view title;
  /// Each of iogate's forms runs against the peers that its targets name.
  std::vector<Target> targets;
};

std::vector<Named> trials() {
  using enum Contender;
  return {
      {"steady",
       "Jobs that read all their life",
       {{kIogate, kLicences, 1.03}, {kBrake, kStock, 0.7}}},
      {"changing", "Readers, while capacity falls", {{kIogate, kLicences, 1.03}}},
      {"cores", "Jobs of four cores", {{kIogate, kLicences, 1.03}}},
      {"noisy", "Other clients, and only a noisy throughput", {{kIogate, kLicences, 1.08}}},
      {"xrootd", "Throttled server, CPU-bound jobs behind", {{kIogate, kLicences, 1.03}}},
      {"hot-file",
       "Every job starts on one hot file",
       {{kIogate, kLicences, 0.6}, {kSlots, kQueue, 1.05}}},
      {"staged",
       "Copy in, compute, copy out",
       {{kIogate, kLicences, 1.0},
        {kSlots, kLicences, 0.75},
        {kSlots, kQueue, 1.05},
        {kBrake, kStock, 0.5}}},
      {"pilots",
       "Pilots, while capacity falls",
       {{kIogate, kStock, {}}, {kSlots, kQueue, 1.0}, {kBrake, kStock, 0.85}}},
      {"ample", "Ample storage, jobs that copy", {{kSlots, kStock, 1.02}, {kBrake, kStock, 1.02}}},
      {"ample-readers", "Ample storage, noisy figures", {{kIogate, kStock, 1.02}}}};
}

Trial named_trial(std::string_view name, std::uint64_t seed) {
  std::vector<std::string> names;
  for (const Named& trial : trials()) {
    names.emplace_back(trial.name);
    if (trial.name != name) continue;
    const bool modelled = name != "xrootd";
    return {
        modelled ? sim::make_scenario(fmt::format("bench-{}", name), seed) : xrootd_scenario(seed),
        std::string(trial.title), trial.targets, modelled};
  }
  throw Error("there is no scenario '{}'; choose from {}", name, join(names, ", "));
}

}  // namespace

Trial make_trial(std::string_view name, std::uint64_t seed) {
  if (name == "storm") return {storm_scenario(seed), "", {}};
  Trial trial = named_trial(name, seed);
  trial.scenario.second_pass = true;
  // An array has one owner.
  for (sim::Job& job : trial.scenario.workload.jobs) job.user = 0;
  return trial;
}

Json plan(const Trial& trial) {
  const sim::Scenario& scenario = trial.scenario;
  const sim::StorageSpec& storage = scenario.storage;
  const Config& config = scenario.config;
  return Json::object({{"title", trial.title},
                       {"targets", targets_of(trial)},
                       {"has_load", scenario.sensor.load != sim::LoadFigure::kNone},
                       {"has_streams", scenario.sensor.streams},
                       {"scripts", scripts_of(scenario.workload.jobs)},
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
                       {"contenders", contenders_of(trial)}});
}

}  // namespace iogate::bench
