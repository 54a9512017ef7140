#include "tools/tune/curve_estimate.hpp"
#include "common/util/quantile.hpp"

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
/// Throughput above this part of the best counts as the peak.
constexpr double kNearPeak = 0.97;
/// The peak is found only if this many readings had this much more concurrency and gained nothing.
constexpr double kBeyond = 1.25;
constexpr double kLeastBeyond = 8;

struct Bin {
  double streams = 0;
  double throughput = 0;
  double count = 0;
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
    for (const double throughput : throughputs) sum += std::min(throughput, most);
    const auto count = static_cast<double>(throughputs.size());
    if (sum > 0) bins.push_back({streams / count, sum / count, count});
  }
  return bins;
}

/// The least-squares fit that only rises (direction 1) or only falls (-1): neighbours that break
/// the order share their mean.
void make_monotone(std::span<Bin> bins, int direction) {
  struct Pool {
    std::size_t first;
    double mean;
    double count;
  };
  std::vector<Pool> pools;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    Pool pool{i, bins[i].throughput, bins[i].count};
    for (; !pools.empty() && direction * (pools.back().mean - pool.mean) > 0; pools.pop_back()) {
      const Pool& other = pools.back();
      const double count = other.count + pool.count;
      pool = {other.first, (other.mean * other.count + pool.mean * pool.count) / count, count};
    }
    pools.push_back(pool);
    for (Bin& bin : bins.subspan(pool.first, i + 1 - pool.first)) bin.throughput = pool.mean;
  }
}

std::vector<Bin> with_one_peak(const std::vector<Bin>& bins) {
  std::vector<Bin> best;
  double least_error = 0;
  for (std::size_t turn = 0; turn <= bins.size(); ++turn) {
    std::vector<Bin> fitted = bins;
    make_monotone(std::span(fitted).first(turn), 1);
    make_monotone(std::span(fitted).subspan(turn), -1);
    double error = 0;
    for (std::size_t i = 0; i < bins.size(); ++i) {
      error += bins[i].count * std::pow(fitted[i].throughput - bins[i].throughput, 2);
    }
    if (!best.empty() && error >= least_error) continue;
    best = std::move(fitted);
    least_error = error;
  }
  return best;
}

/// Where the curve first reaches `level`, coming from `begin`.
template <typename Iterator>
double first_reaching(Iterator begin, Iterator end, double level) {
  const auto at = std::find_if(begin, end, [&](const Bin& bin) { return bin.throughput >= level; });
  if (at == begin) return at->streams;
  const Bin& before = *(at - 1);
  const double part = (level - before.throughput) / (at->throughput - before.throughput);
  return before.streams + part * (at->streams - before.streams);
}

}  // namespace

Range range_of(std::vector<double> values) {
  return {quantile(values, 0.1), quantile(values, 0.5), quantile(values, 0.9)};
}

CurveEstimate estimate_curve(std::span<const Reading> readings) {
  using Peak = CurveEstimate::Peak;
  CurveEstimate estimate;
  const std::vector<Bin> bins = with_one_peak(bins_of(readings));
  if (readings.size() < kLeastReadings || bins.empty()) return estimate;
  for (const Bin& bin : bins) {
    estimate.points.push_back({bin.streams, bin.throughput});
    estimate.best_throughput = std::max(estimate.best_throughput, bin.throughput);
  }
  const double level = kNearPeak * estimate.best_throughput;
  const double from = first_reaching(bins.begin(), bins.end(), level);
  const double until = first_reaching(bins.rbegin(), bins.rend(), level);
  estimate.optimum = std::min(std::sqrt(from * until), kBeyond * from);
  double beyond = 0;
  for (const Bin& bin : bins) beyond += bin.streams >= kBeyond * from ? bin.count : 0;
  estimate.peak = beyond < kLeastBeyond              ? Peak::kAboveRange
                  : bins.front().throughput >= level ? Peak::kBelowRange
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
