#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/report.hpp"
#include "tools/sim/scenarios/replay.hpp"
#include "tools/tune/curve_estimate.hpp"

namespace iogate::tune {

/// What one SE's history tells of it, and the settings that follow.
struct Suggestion {
  std::string storage;
  /// Why the history cannot tell the optimum. Empty if it can.
  std::string doubt{};
  /// What had to be assumed.
  std::vector<std::string> notes{};
  /// Whether concurrency is in open streams. Otherwise it is in slots.
  bool by_streams = false;
  std::size_t readings = 0;
  CurveEstimate curve{};
  /// Other curves that the history would fit.
  std::vector<CurveEstimate> variants{};
  /// The concurrency that other clients cause.
  double outside = 0;
  double concurrency_per_slot = 1;
  std::optional<double> load_at_optimum{};
  std::optional<double> slots{};
  /// The value of SchedulerParameters.
  std::string parameters{};
  std::string storage_line{};

  bool conclusive() const { return doubt.empty(); }
  /// Of a figure over the variants. Needs a conclusive history.
  Range range(double CurveEstimate::*figure) const;
};

/// Thresholds go into slurm.conf if this is the site's `only_storage`, and otherwise on its line.
Suggestion suggest(const report::Track& history, bool only_storage, std::uint64_t seed);

/// One figure without iogate and with the suggested settings, over several simulations.
struct Change {
  Range before;
  Range after;
  /// After over before, within each pair of runs. Empty if it is ever 0 before.
  std::optional<Range> ratio;
};

struct Prediction {
  int runs = 0;
  /// Of the longest run.
  std::size_t jobs = 0;
  int cores = 0;
  /// Cores' worth of work done.
  Change throughput{};
  /// Core-seconds that jobs held.
  Change core_time{};
  Change mean_wait{};
  Change overloaded{};
};

/// Gives the trace for one run. Where it has to assume who is IO-bound, the runs should differ.
using TraceSource = std::function<sim::Trace(int run)>;

/// Replays the trace on the variants of a conclusive suggestion. `cores` is by default the trace's
/// peak. `progress` is told the part that is done.
Prediction predict(const Suggestion& suggestion, const TraceSource& traces,
                   std::optional<int> cores, std::uint64_t seed,
                   const std::function<void(double)>& progress = {});

}  // namespace iogate::tune
