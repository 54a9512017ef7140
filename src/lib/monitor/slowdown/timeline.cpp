#include "monitor/slowdown/timeline.hpp"

#include <algorithm>

namespace iogate::slowdown {

void Timeline::extend(Time now, double streams) {
  Time end = now - length_;
  while (!stretches_.empty() && stretches_.back().end < end) stretches_.pop_back();
  if (!stretches_.empty()) end = stretches_.front().end;
  while (end < now) {
    if (stretches_.empty() || stretches_.front().begin + grain_ <= end)
      stretches_.push_front({end, end});
    Stretch& newest = stretches_.front();
    newest.end = std::min(now, newest.begin + grain_);
    newest.stream_seconds += streams * (newest.end - end).count();
    end = newest.end;
  }
}

void Timeline::correct(Time from, double streams) {
  for (Stretch& stretch : stretches_) {
    if (stretch.end <= from) return;
    stretch.stream_seconds += streams * (stretch.end - std::max(stretch.begin, from)).count();
  }
}

double Timeline::mean(Time from, Time to) const {
  double sum = 0;
  Seconds covered{0};
  for (const Stretch& stretch : stretches_) {
    const Seconds inside = std::min(stretch.end, to) - std::max(stretch.begin, from);
    if (inside <= Seconds(0)) continue;
    sum += stretch.stream_seconds * (inside / (stretch.end - stretch.begin));
    covered += inside;
  }
  return covered > Seconds(0) ? std::max(sum, 0.0) / covered.count() : 0;
}

}  // namespace iogate::slowdown
