#include <algorithm>

#include "tools/sim/compare.hpp"
#include "tools/sim/scenarios/workload.hpp"
#include "tools/tune/tune.hpp"

namespace iogate::tune {
namespace {

constexpr int kRuns = 11;
/// A run takes one stretch of a trace that is longer than either of these.
constexpr std::ptrdiff_t kMostJobs = 20'000;
constexpr Seconds kLongestStretch = std::chrono::days(14);

void cut_stretch(std::vector<sim::Job>& jobs, sim::Random& random) {
  const auto after = [&](Seconds time) {
    return std::partition_point(jobs.begin(), jobs.end(),
                                [time](const sim::Job& job) { return job.submit < time; });
  };
  const std::ptrdiff_t latest = std::max(
      std::ssize(jobs) - kMostJobs, after(jobs.back().submit - kLongestStretch) - jobs.begin());
  const double first = random.uniform() * static_cast<double>(latest + 1);
  jobs.erase(jobs.begin(), jobs.begin() + static_cast<std::ptrdiff_t>(first));
  const Seconds start = jobs.front().submit;
  jobs.resize(std::min(after(start + kLongestStretch) - jobs.begin(), kMostJobs));
  for (sim::Job& job : jobs) job.submit -= start;
}

/// Past the last point, the curve stays level: no collapse is assumed that was not seen.
sim::StorageSpec storage_of(const CurveEstimate& estimate, double outside) {
  std::vector<Reading> points = estimate.points;
  std::vector<double> unhindered;
  for (const Reading& point : points) {
    if (!unhindered.empty() && point.streams > estimate.optimum / 2) break;
    unhindered.push_back(point.throughput / point.streams);
  }
  const double stream_rate = range_of(unhindered).median;
  for (Reading& point : points) point.throughput /= stream_rate;
  return {sim::Curve(std::move(points)), {{.outside = outside}}, std::nullopt, false, stream_rate};
}

sim::Scenario scenario_of(const Suggestion& suggestion, const CurveEstimate& curve,
                          sim::Scenario scenario) {
  for (sim::Job& job : scenario.workload.jobs) {
    job.activity.streams *= suggestion.concurrency_per_slot;
  }
  scenario.storage = storage_of(curve, suggestion.outside);
  scenario.sensor.load =
      suggestion.load_at_optimum ? sim::LoadFigure::kFixed : sim::LoadFigure::kNone;
  scenario.sensor.load_scale = suggestion.load_at_optimum.value_or(1) *
                               scenario.storage.curve.optimum() / suggestion.curve.optimum;
  scenario.sensor.streams = suggestion.by_streams;
  scenario.config = read_config(suggestion.storage_line + " Default=yes", "the suggestion",
                                read_settings(suggestion.parameters, "the suggestion"));
  return scenario;
}

using Pair = std::pair<sim::Result, sim::Result>;

Change change_of(const std::vector<Pair>& pairs, double (*figure)(const sim::Result&)) {
  std::vector<double> before, after, ratios;
  for (const auto& [stock, gated] : pairs) {
    before.push_back(figure(stock));
    after.push_back(figure(gated));
    if (before.back() > 0) ratios.push_back(after.back() / before.back());
  }
  Change change{range_of(before), range_of(after), std::nullopt};
  if (ratios.size() == pairs.size()) change.ratio = range_of(ratios);
  return change;
}

}  // namespace

Prediction predict(const Suggestion& suggestion, const TraceSource& traces,
                   std::optional<int> cores, std::uint64_t seed,
                   const std::function<void(double)>& progress) {
  Prediction prediction{kRuns};
  sim::Random random(seed);
  std::vector<Pair> pairs;
  for (int run = 0; run < kRuns; ++run) {
    sim::Trace trace = traces(run);
    cut_stretch(trace.workload.jobs, random);
    sim::Scenario scenario = scenario_of(suggestion, suggestion.variants.at(run),
                                         sim::trace_scenario(std::move(trace), cores));
    scenario.seed = mix(seed, run);
    prediction.jobs = std::max(prediction.jobs, scenario.workload.jobs.size());
    prediction.cores = scenario.cluster.cores;
    const auto simulate = [&](sim::Contender contender, double half) {
      return sim::simulate(scenario, contender, [&](double done) {
        if (progress) progress((run + half + done / 2) / kRuns);
      });
    };
    pairs.push_back({simulate(sim::Contender::kStock, 0), simulate(sim::Contender::kIogate, 0.5)});
  }
  using sim::Result;
  prediction.throughput = change_of(pairs, [](const Result& one) { return one.throughput; });
  prediction.core_time = change_of(pairs, [](const Result& one) {
    return one.cpu_allocated / one.cpu_use * one.throughput * one.makespan.count();
  });
  prediction.mean_wait = change_of(pairs, [](const Result& one) { return one.waits.mean.count(); });
  prediction.overloaded =
      change_of(pairs, [](const Result& one) { return one.overloaded.count(); });
  return prediction;
}

}  // namespace iogate::tune
