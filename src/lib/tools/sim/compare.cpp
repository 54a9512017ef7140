#include "tools/sim/compare.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace iogate::sim {
namespace {

/// Past this many jobs the searches stop at a coarser step.
constexpr std::size_t kManyJobs = 200'000;
/// Up to this many cores every licence count is tried.
constexpr int kFewCores = 64;

/// Remembers the best of the results that it is shown.
struct Best {
  std::optional<Result> result;

  bool improved_by(Result other) {
    if (result && other.makespan >= result->makespan) return false;
    result = std::move(other);
    return true;
  }
};

/// Moves `value` by ever smaller factors for as long as `improves` says that this helps.
void climb(double value, double factor, int refinements,
           const std::function<bool(double)>& improves) {
  for (int round = 0; round <= refinements; ++round, factor = std::sqrt(factor)) {
    const double from = value;
    while (improves(value * factor)) value *= factor;
    if (value != from) continue;
    while (improves(value / factor)) value /= factor;
  }
}

Result best_licences(const Scenario& scenario, const Progress& progress) {
  Best best;
  std::set<double> tried;
  const double cores = scenario.cluster.cores;
  const auto improves = [&](double wanted) {
    const double count = std::clamp(std::round(wanted), 1.0, cores);
    return tried.insert(count).second &&
           best.improved_by(simulate_licences(scenario, count, progress));
  };
  const double guess = scenario.storage.curve.optimum() / scenario.cluster.count;
  improves(guess);
  const bool many = scenario.workload.jobs.size() > kManyJobs;
  if (!many) {
    for (double count = cores; count >= std::min(guess, cores) / 8; count /= 2) improves(count);
    for (int count = 1; cores <= kFewCores && count < cores; ++count) improves(count);
  }
  climb(best.result.value().licences.value(), std::sqrt(2), many ? 2 : 3, improves);
  return best.result.value();
}

Result best_queue(const Scenario& scenario, const Progress& progress) {
  Best best;
  std::set<int> tried;
  const double most = static_cast<double>(scenario.cluster.cores) * scenario.cluster.count;
  const auto improves = [&](double wanted) {
    const auto length = static_cast<int>(std::clamp(std::round(wanted), 1.0, most));
    return tried.insert(length).second &&
           best.improved_by(simulate_queue(scenario, length, progress));
  };
  improves(scenario.storage.curve.optimum());
  if (scenario.storage.file_curve) improves(scenario.storage.file_curve->optimum());
  for (int length = 1; most <= kFewCores && length <= most; ++length) improves(length);
  climb(best.result.value().queue_length.value(), std::sqrt(2), 2, improves);
  return best.result.value();
}

Result run_iogate(Scenario scenario, Contender contender, const Progress& progress) {
  ResourceConfig& storage = scenario.config.resources.front();
  if (contender == Contender::kNodes) storage.monitor = {.nodes = NodesRole::kMonitor};
  const bool has_tags =
      scenario.has_tags && contender != Contender::kBrake && !storage.monitor.is_nodes();
  Extra extra = has_tags ? Extra::kNone : Extra::kMeasuring;
  if (contender == Contender::kSlots) extra = Extra::kSlots;
  if (extra != Extra::kNone) storage.traffic.mounts = {"/"};
  if (contender != Contender::kNodes) storage.brake = contender == Contender::kBrake;
  std::unique_ptr<Admission> first;
  if (scenario.second_pass) {
    first = gate_admission(scenario, extra);
    run(scenario, *first, progress);
  }
  return run(scenario, *gate_admission(scenario, extra, first.get()), progress);
}

Result best_oracle(const Scenario& scenario, const Progress& progress) {
  Best best;
  OraclePlan kept;
  std::set<std::tuple<long, long, bool>> tried;
  const auto improves = [&](const OraclePlan& plan) {
    const bool fresh =
        tried
            .emplace(std::lround(plan.fill * 1e4), std::lround(plan.file_fill * 1e4), plan.io_first)
            .second;
    if (!fresh || !best.improved_by(run(scenario, *oracle_admission(scenario, plan), progress))) {
      return false;
    }
    kept = plan;
    return true;
  };
  const bool many = scenario.workload.jobs.size() > kManyJobs;
  improves({});
  if (!many) improves({.fill = 1e6});
  if (scenario.storage.file_curve) {
    climb(1, 1.5, 1, [&](double fill) { return improves({kept.fill, fill, kept.io_first}); });
  }
  climb(kept.fill, 1.2, many ? 0 : 2, [&](double fill) {
    return improves({fill, kept.file_fill, kept.io_first});
  });
  improves({kept.fill, kept.file_fill, false});
  return best.result.value();
}

Result run_contender(const Scenario& scenario, Contender contender, const Progress& progress) {
  switch (contender) {
    case Contender::kLicences:
      return best_licences(scenario, progress);
    case Contender::kOracle:
      return best_oracle(scenario, progress);
    case Contender::kQueue:
      return best_queue(scenario, progress);
    case Contender::kIogate:
    case Contender::kSlots:
    case Contender::kBrake:
    case Contender::kNodes:
      return run_iogate(scenario, contender, progress);
    case Contender::kStock:
      break;
  }
  return run(scenario, *stock_admission(), progress);
}

/// When storage at its peak, serving no other client, would have delivered `needed`.
Seconds time_at_peak(const StorageSpec& storage, Seconds needed) {
  Epoch epoch;
  const auto rate = [&] { return storage.curve.peak() * epoch.capacity * epoch.speed; };
  for (const Epoch& next : storage.epochs) {
    const Seconds delivered = (next.from - epoch.from) * rate();
    if (delivered >= needed) break;
    needed -= delivered;
    epoch = next;
  }
  return epoch.from + needed / rate();
}

}  // namespace

std::string_view name_of(Contender contender) {
  constexpr std::array kNames{"stock", "licences", "iogate", "oracle",
                              "queue", "slots",    "brake",  "nodes"};
  return kNames.at(static_cast<std::size_t>(contender));
}

Result simulate(const Scenario& scenario, Contender contender, const Progress& progress) {
  Result result = run_contender(scenario, contender, progress);
  result.name = name_of(contender);
  return result;
}

Result simulate_licences(const Scenario& scenario, double count, const Progress& progress) {
  Result result = run(scenario, *licence_admission(scenario, count), progress);
  result.name = name_of(Contender::kLicences);
  result.licences = count;
  return result;
}

Result simulate_queue(const Scenario& scenario, int length, const Progress& progress) {
  Result result = run(scenario, *server_queue_admission(scenario, length), progress);
  result.name = name_of(Contender::kQueue);
  result.queue_length = length;
  return result;
}

Seconds ideal_makespan(const Scenario& scenario) {
  Seconds work{0};
  Seconds io{0};
  Seconds last_end{0};
  for (const Job& job : scenario.workload.jobs) {
    const Activity& activity = job.activity;
    work += activity.runtime * job.cpus;
    io += (activity.runtime - activity.file_read) * activity.demand();
    if (!scenario.storage.cache_friendly) io += activity.file_read * activity.streams;
    last_end = std::max(last_end, job.submit + activity.runtime);
  }
  return std::max({work / scenario.cluster.cores / scenario.cluster.count,
                   time_at_peak(scenario.storage, io), last_end});
}

Json to_json(const Scenario& scenario, const std::vector<Result>& results) {
  Json contenders = Json::array();
  for (const Result& result : results) contenders.push(to_json(result));
  const StorageSpec& storage = scenario.storage;
  return Json::object({{"version", 1},
                       {"scenario", scenario.name},
                       {"seed", scenario.seed},
                       {"jobs", scenario.workload.jobs.size()},
                       {"cores", scenario.cluster.cores},
                       {"clusters", scenario.cluster.count},
                       {"optimum_streams", storage.curve.optimum()},
                       {"peak_throughput", storage.curve.peak() * storage.stream_rate},
                       {"ideal_makespan", ideal_makespan(scenario).count()},
                       {"contenders", contenders}});
}

}  // namespace iogate::sim
