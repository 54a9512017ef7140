#include "node/traffic/pace.hpp"

#include <algorithm>

namespace iogate::traffic {
namespace {

/// A longer pause ends a transfer. Throttles and rate limits mostly work second by second.
constexpr Seconds kLongestPause{2.5};

}  // namespace

void Pace::observe(const Interval& interval, double bytes, Time moved) {
  const Time began = interval.end - interval.length;
  if (gathered_ == 0 || began - gathering_since_ > kLongestPause) {
    gathered_ = 0;
    gathering_since_ = began;
  }
  gathered_ += bytes;
  const Seconds taken = interval.end - gathering_since_;
  const bool bulk = bytes > 0 && gathered_ >= kBulkBytes * std::max(taken.count(), 1.0);
  if (bulk) {
    // Samples may lie further apart than the longest pause.
    const bool follows = bulk_at_last_sample_ || moved - last_bulk_ <= kLongestPause;
    gap_ = follows ? std::max(moved - last_bulk_, interval.length) : Seconds(0);
    last_bulk_ = moved;
    gathered_ = 0;
  }
  bulk_at_last_sample_ = bulk;
}

bool Pace::steady(Time now) const { return now - last_bulk_ < std::min(2 * gap_, kLongestPause); }

double steady_share(const Interval& interval, double bytes, const CpuUse& cpu) {
  if (!cpu.runnable) return 1;
  const double transfer = bytes / interval.stream_rate;
  return transfer > 0 ? transfer / (transfer + cpu.used.count()) : 0;
}

}  // namespace iogate::traffic
