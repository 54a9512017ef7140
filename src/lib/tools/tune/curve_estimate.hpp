#pragma once

#include <span>
#include <vector>

#include "tools/sim/model/curve.hpp"
#include "tools/sim/model/random.hpp"

namespace iogate::tune {

/// Concurrency, which is positive, and bytes per second.
using Reading = sim::Curve::Point;

/// Throughput against concurrency. The points are as measured. The optimum is that of the
/// controller's fit to them, which looks through bumps.
struct CurveEstimate {
  enum class Peak { kFound, kAboveRange, kBelowRange, kTooFewReadings };

  Peak peak = Peak::kTooFewReadings;
  /// In order of concurrency, over the range that was read often enough.
  std::vector<Reading> points{};
  double best_throughput = 0;
  /// The concurrency to aim for. It means little unless the peak was found.
  double optimum = 0;
};

CurveEstimate estimate_curve(std::span<const Reading> readings);

/// The estimate that another history like this one might have given. Neighbouring readings are
/// alike, so whole stretches of them are drawn (a block bootstrap).
CurveEstimate resample_curve(std::span<const Reading> readings, sim::Random& random);

struct Range {
  double low = 0;
  double median = 0;
  double high = 0;
};

/// The 10th, 50th and 90th percentile. `values` must not be empty.
Range range_of(std::vector<double> values);

}  // namespace iogate::tune
