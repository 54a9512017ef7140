#include "monitor/sources/samples.hpp"

#include <algorithm>

#include "monitor/sources/source.hpp"

namespace iogate {

double Rate::update(double count, Time taken) {
  if (!samples_.empty() && count < samples_.back().count) {
    restart(count, taken);
    throw Error("the counter was reset");
  }
  if (samples_.empty() || taken > samples_.back().taken) samples_.push_back({count, taken});
  while (samples_.size() > 2 && taken - samples_[1].taken >= window_) samples_.pop_front();
  if (samples_.size() < 2) throw FirstSample();
  const Sample& first = samples_.front();
  const Sample& last = samples_.back();
  return (last.count - first.count) / (last.taken - first.taken).count();
}

Time Freshness::written(WallTime stamp, Time now, WallTime wall) {
  if (stamp != stamp_) {
    stamp_ = stamp;
    written_ = now - std::max(wall - stamp, Seconds(0));
  }
  return written_;
}

Time Freshness::require(WallTime stamp, Seconds max_age) {
  const Time now = steady_now();
  const Time then = written(stamp, now, wall_now());
  require_recent(now - then, max_age);
  return then;
}

void require_recent(Seconds age, Seconds max_age) {
  if (max_age > Seconds(0) && age > max_age) {
    throw StaleData(fmt::format("stale: last updated {:.0f} s ago, and the limit is {:g} s",
                                age.count(), max_age.count()),
                    steady_now() - (age - max_age));
  }
}

}  // namespace iogate
