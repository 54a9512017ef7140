#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "cli/command.hpp"
#include "cli/progress.hpp"
#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/catalogue.hpp"
#include "tools/sim/scenarios/replay.hpp"

namespace iogate {
namespace {

using sim::Contender;
using sim::Result;
using sim::Scenario;

struct Options {
  std::optional<std::string> scenario, trace, curve, config, contenders, parameters;
  std::optional<int> cores, seeds;
  std::optional<double> knee, lag, noise, outside, licences;
  sim::TraceOptions weights;
  double speedup = 1;
  int seed = 1;
  bool list = false;
  bool second_pass = false;
  bool json = false;
};

void check_range(std::string_view flag, std::optional<double> value, double least, double most) {
  if (!value || (*value >= least && *value <= most)) return;
  throw UsageError{fmt::format("{} must be from {} to {}, not {}", flag, least, most, *value)};
}

void check(const Options& options) {
  if (options.scenario && options.trace) throw UsageError{"give --scenario or --trace, not both"};
  if (options.weights.partition && !options.trace) throw UsageError{"--partition needs --trace"};
  check_range("--cores", options.cores, 1, 1e8);
  check_range("--seeds", options.seeds, 1, 1e4);
  check_range("--seed", options.seed, 0, 1e9);
  check_range("--knee", options.knee, 1, 1e8);
  check_range("--lag", options.lag, 0, 3600);
  check_range("--noise", options.noise, 0, 1);
  check_range("--outside", options.outside, 0, 1e6);
  check_range("--licences", options.licences, 1, 1e8);
  check_range("--speedup", options.speedup, 0.01, 1e9);
  check_range("--io-users", options.weights.io_users, 0, 1);
  check_range("--io-weight", options.weights.io_weight, 0, 1);
}

std::vector<Contender> chosen_contenders(const Options& options) {
  if (!options.contenders) return {sim::kContenders.begin(), sim::kContenders.end()};
  std::vector<Contender> all(sim::kContenders.begin(), sim::kContenders.end());
  all.insert(all.end(), sim::kFurtherContenders.begin(), sim::kFurtherContenders.end());
  if (iequals(*options.contenders, "all")) return all;
  std::vector<Contender> chosen;
  for (const std::string_view name : split(*options.contenders, ',')) {
    const auto found =
        std::ranges::find_if(all, [&](Contender one) { return iequals(name_of(one), trim(name)); });
    if (found == all.end()) {
      throw UsageError{fmt::format(
          "'{}' is not one of stock, licences, iogate, oracle, queue, slots, brake, nodes",
          printable(name))};
    }
    chosen.push_back(*found);
  }
  return chosen;
}

Scenario replay(const Options& options, int seed) {
  sim::TraceOptions weights = options.weights;
  weights.seed = seed;
  sim::Trace trace = sim::load_trace(options.trace.value(), weights);
  if (seed == options.seed) fmt::print(stderr, "{}", sim::summary_of(trace));
  Scenario scenario = sim::trace_scenario(std::move(trace), options.cores);
  scenario.seed = seed;
  return scenario;
}

Config site_config(const std::string& path) {
  Config config = load_config(path, {});
  if (config.resources.empty()) throw Error("{} defines no storage element", path);
  // The model has one server, for data.
  config.resources = {config.resources[config.default_storage.value_or(0)]};
  config.resources[0].metadata_at.reset();
  for (Rule& rule : config.rules) rule.storage.reset();
  config.default_storage = 0;
  return config;
}

Scenario build(const Options& options, int seed) {
  Scenario scenario = options.trace ? replay(options, seed)
                                    : sim::make_scenario(options.scenario.value_or("mixed"), seed);
  for (sim::Job& job : scenario.workload.jobs) job.submit /= options.speedup;
  scenario.cluster.cores = options.cores.value_or(scenario.cluster.cores);
  if (options.curve || options.knee) {
    const double knee = options.knee.value_or(scenario.storage.curve.optimum());
    scenario.storage.curve = sim::Curve(sim::named_shape(options.curve.value_or("collapse"), knee));
  }
  if (options.outside) {
    scenario.storage.epochs.insert(scenario.storage.epochs.begin(), sim::Epoch{});
    for (sim::Epoch& epoch : scenario.storage.epochs) epoch.outside = *options.outside;
  }
  scenario.second_pass = options.second_pass;
  if (options.lag) scenario.sensor.lag = Seconds(*options.lag);
  scenario.sensor.noise = options.noise.value_or(scenario.sensor.noise);
  if (options.config) scenario.config = site_config(*options.config);
  if (options.parameters) scenario.config.settings = read_settings(*options.parameters, "--set");
  return scenario;
}

std::vector<Result> run_all(const Options& options, const Scenario& scenario, ProgressLine& line) {
  std::vector<Result> results;
  for (const Contender contender : chosen_contenders(options)) {
    const sim::Progress progress = [&](double done) {
      line.show(fmt::format("simulating {}, seed {}, this run", name_of(contender), scenario.seed),
                done);
    };
    results.push_back(contender == Contender::kLicences && options.licences
                          ? sim::simulate_licences(scenario, *options.licences, progress)
                          : sim::simulate(scenario, contender, progress));
  }
  return results;
}

void print_table(const Scenario& scenario, const std::vector<Result>& results) {
  const Seconds ideal = sim::ideal_makespan(scenario);
  fmt::print("{}: {} jobs on {} cores; modelled storage peaks at {:.0f} streams\n\n", scenario.name,
             scenario.workload.jobs.size(), scenario.cluster.cores * scenario.cluster.count,
             scenario.storage.curve.optimum());
  constexpr std::string_view kRow = "{:<16}{:>12}{:>10}{:>12}{:>9}{:>12}{:>14}\n";
  fmt::print(kRow, "CONTENDER", "MAKESPAN", "OF IDEAL", "OVERLOADED", "CPU USE", "MEAN WAIT",
             "LONGEST WAIT");
  const auto time = [](Seconds span) { return fmt::format("{:.0f} s", span.count()); };
  const auto percent = [](double part) { return fmt::format("{:.1f}%", 100 * part); };
  for (const Result& result : results) {
    const std::optional<double> count = result.licences ? result.licences : result.queue_length;
    fmt::print(kRow, count ? fmt::format("{} ({})", result.name, *count) : result.name,
               time(result.makespan), percent(ideal / result.makespan), time(result.overloaded),
               percent(result.cpu_use), time(result.waits.mean), time(result.waits.longest));
  }
}

int run_once(const Options& options) {
  const Scenario scenario = build(options, options.seed);
  const std::vector<Result> results = [&] {
    ProgressLine line;
    return run_all(options, scenario, line);
  }();
  if (options.json) {
    fmt::print("{}\n", sim::to_json(scenario, results).dump());
  } else {
    print_table(scenario, results);
  }
  return 0;
}

/// For each contender, iogate's throughput over its throughput, by seed.
std::vector<std::vector<double>> ratios_by_seed(const Options& options) {
  const std::vector<Contender> contenders = chosen_contenders(options);
  const auto own = std::find(contenders.begin(), contenders.end(), Contender::kIogate);
  if (own == contenders.end()) throw UsageError{"--seeds needs iogate among the contenders"};
  std::vector<std::vector<double>> ratios(contenders.size());
  ProgressLine line;
  for (int seed = options.seed; seed < options.seed + options.seeds.value_or(1); ++seed) {
    const std::vector<Result> results = run_all(options, build(options, seed), line);
    for (std::size_t i = 0; i < results.size(); ++i) {
      ratios[i].push_back(results[i].makespan / results[own - contenders.begin()].makespan);
    }
  }
  return ratios;
}

int run_seeds(const Options& options) {
  const std::vector<Contender> contenders = chosen_contenders(options);
  const std::vector<std::vector<double>> ratios = ratios_by_seed(options);
  Json against = Json::object();
  if (!options.json)
    fmt::print("{:<27}{:>9}{:>16}{:>9}\n", "IOGATE'S THROUGHPUT OVER", "MEAN", "5TH PERCENTILE",
               "WORST");
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    if (contenders[i] == Contender::kIogate) continue;
    const std::vector<double>& own = ratios[i];
    const double mean = std::accumulate(own.begin(), own.end(), 0.0) / options.seeds.value_or(1);
    std::vector<double> sorted = own;
    std::ranges::sort(sorted);
    const double worst = sorted.front();
    const double low = sorted[(sorted.size() - 1) / 20];
    against.set(name_of(contenders[i]),
                Json::object({{"mean", mean}, {"p5", low}, {"worst", worst}, {"by_seed", own}}));
    if (!options.json)
      fmt::print("{:<27}{:>9.3f}{:>16.3f}{:>9.3f}\n", name_of(contenders[i]), mean, low, worst);
  }
  const Json document = Json::object(
      {{"version", 1}, {"seed", options.seed}, {"seeds", options.seeds}, {"ratios", against}});
  if (options.json) fmt::print("{}\n", document.dump());
  return 0;
}

int list(bool json) {
  Json entries = Json::array();
  for (const sim::NamedScenario& entry : sim::catalogue()) {
    entries.push(Json::object({{"name", entry.name}, {"summary", entry.summary}}));
    if (!json) fmt::print("{:<21}{}\n", entry.name, entry.summary);
  }
  if (json) fmt::print("{}\n", Json::object({{"scenarios", entries}}).dump());
  return 0;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--scenario", options->scenario, "A built-in scenario (default: mixed)");
  command.flag("--list", options->list, "List the built-in scenarios");
  command.option("--trace", options->trace, "Replay an SWF file or sacct --parsable2 output");
  command.option("--partition", options->weights.partition, "Only this partition of the trace");
  command.option("--io-users", options->weights.io_users,
                 "Part of the trace's users taken as IO-bound where it does not say (0.3)");
  command.option("--io-weight", options->weights.io_weight, "The weight of their jobs (0.8)");
  command.option("--speedup", options->speedup, "Submit the jobs this many times faster");
  command.option("--cores", options->cores, "Cores of the cluster");
  command.option("--curve", options->curve, "plateau, collapse, cliff or gradual");
  command.option("--knee", options->knee, "Streams at which the storage levels off");
  command.option("--outside", options->outside, "Streams of other clients");
  command.option("--lag", options->lag, "Seconds by which readings are late");
  command.option("--noise", options->noise, "Relative noise of readings");
  command.option("--config", options->config, "An iogate.conf whose default SE is modelled");
  command.option("--set", options->parameters, "iogate_* keys, as in SchedulerParameters");
  command.option(
      "--contenders", options->contenders,
      "all, or some of stock,licences,iogate,oracle (the default) and queue,slots,brake,nodes");
  command.option("--licences", options->licences, "A licence count, in place of the best one");
  command.option("--seed", options->seed, "Draws the jobs and the noise (1)");
  command.option("--seeds", options->seeds, "Run this many seeds and print iogate's ratios");
  command.flag("--second-pass", options->second_pass,
               "iogate starts with what it learned from a first run");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] {
    check(*options);
    if (options->list) return list(options->json);
    return options->seeds ? run_seeds(*options) : run_once(*options);
  });
}

const Subcommand kSimulate("simulate", "Compare iogate with its peers on modelled storage", define);

}  // namespace
}  // namespace iogate
