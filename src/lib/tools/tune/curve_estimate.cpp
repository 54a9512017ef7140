#include "tools/tune/curve_estimate.hpp"
#include "common/util/quantile.hpp"
#include "monitor/control/curve_fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace iogate::tune {
namespace {

constexpr double kBinsPerDoubling = 6;
constexpr std::size_t kLeastPerBin = 4;
constexpr std::size_t kLeastReadings = 30;
constexpr std::size_t kStretches = 60;
/// A reading counts as at most this multiple of its bin's median.
constexpr double kWildest = 2;
/// The busiest bin is fitted as so many streams, since slots in use can be far below 1.
constexpr double kMostFitted = 10000;
/// Bins within this part of the best throughput are all at the top of the curve.
constexpr double kBump = 0.05;
/// The peak is found only if this many readings had this much more concurrency and gained nothing.
constexpr double kBeyond = 1.25;
constexpr double kLeastBeyond = 8;

struct Bin {
  double streams = 0;
  double throughput = 0;
  double count = 0;
  /// The relative standard error of the throughput.
  double error = 0;
};

std::vector<Bin> bins_of(std::span<const Reading> readings) {
  std::map<long, std::pair<double, std::vector<double>>> grouped;
  for (const Reading& reading : readings) {
    auto& [streams, throughputs] =
        grouped[std::lround(std::log2(reading.streams) * kBinsPerDoubling)];
    streams += reading.streams;
    throughputs.push_back(reading.throughput);
  }
  std::vector<Bin> bins;
  for (const auto& [index, group] : grouped) {
    const auto& [streams, throughputs] = group;
    if (throughputs.size() < kLeastPerBin) continue;
    const Range usual = range_of(throughputs);
    const double most = kWildest * (usual.median > 0 ? usual.median : usual.high);
    double sum = 0;
    double squares = 0;
    for (const double throughput : throughputs) {
      const double counted = std::min(throughput, most);
      sum += counted;
      squares += counted * counted;
    }
    if (sum <= 0) continue;
    const auto count = static_cast<double>(throughputs.size());
    const double error = std::sqrt(std::max(squares / (sum * sum) - 1 / count, 0.0));
    bins.push_back({streams / count, sum / count, count, error});
  }
  return bins;
}

/// The controller's estimate. It may lie outside the bins, or be infinite.
double optimum_of(const std::vector<Bin>& bins, double best_throughput) {
  const double scale = kMostFitted / bins.back().streams;
  std::vector<control::CurveFit::Point> points;
  points.reserve(bins.size());
  for (const Bin& bin : bins) {
    // No shape fits a real curve from end to end, so a bin counts less the further it is below the
    // top.
    const double misfit = std::max(std::log(best_throughput / bin.throughput) - kBump, 0.0);
    points.push_back({bin.streams * scale, bin.throughput, std::hypot(bin.error, misfit)});
  }
  return control::CurveFit(points).optimum(control::kGainAtPeak) / scale;
}

}  // namespace

Range range_of(std::vector<double> values) {
  return {quantile(values, 0.1), quantile(values, 0.5), quantile(values, 0.9)};
}

CurveEstimate estimate_curve(std::span<const Reading> readings) {
  using Peak = CurveEstimate::Peak;
  CurveEstimate estimate;
  const std::vector<Bin> bins = bins_of(readings);
  if (readings.size() < kLeastReadings || bins.empty()) return estimate;
  for (const Bin& bin : bins) {
    estimate.points.push_back({bin.streams, bin.throughput});
    // The highest of many bins owes a part of its height to its error.
    const double likely = bin.throughput / (1 + bin.error / 2);
    estimate.best_throughput = std::max(estimate.best_throughput, likely);
  }
  const double optimum = optimum_of(bins, estimate.best_throughput);
  estimate.optimum = std::clamp(optimum, bins.front().streams, bins.back().streams);
  double beyond = 0;
  for (const Bin& bin : bins) beyond += bin.streams >= kBeyond * optimum ? bin.count : 0;
  estimate.peak = beyond < kLeastBeyond             ? Peak::kAboveRange
                  : optimum <= bins.front().streams ? Peak::kBelowRange
                                                    : Peak::kFound;
  return estimate;
}

CurveEstimate resample_curve(std::span<const Reading> readings, sim::Random& random) {
  const std::size_t length = readings.size() / kStretches + 1;
  std::vector<Reading> drawn;
  while (drawn.size() < readings.size()) {
    const auto first =
        static_cast<std::size_t>(random.uniform() * static_cast<double>(readings.size()));
    for (std::size_t i = first; i < first + length; ++i) {
      drawn.push_back(readings[i % readings.size()]);
    }
  }
  return estimate_curve(drawn);
}

}  // namespace iogate::tune
