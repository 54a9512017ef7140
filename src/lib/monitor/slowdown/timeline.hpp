#pragma once

// The streams on one server over the last few seconds. Each step is taken to go on as it has, and
// its next report corrects that in hindsight.

#include <deque>

#include "common/util/time.hpp"

namespace iogate::slowdown {

class Timeline {
 public:
  /// It reaches back by `length`, and does not tell apart moments that are closer than `grain`.
  Timeline(Seconds length, Seconds grain) : length_(length), grain_(grain) {}

  /// Goes on to `now`, with so many streams since the last call.
  void extend(Time now, double streams);
  /// There have been so many more streams since `from` than was thought.
  void correct(Time from, double streams);
  /// As far as it reaches. It is 0 for no time at all.
  double mean(Time from, Time to) const;

 private:
  struct Stretch {
    Time begin;
    Time end;
    double stream_seconds = 0;
  };

  Seconds length_;
  Seconds grain_;
  /// The newest comes first.
  std::deque<Stretch> stretches_;
};

}  // namespace iogate::slowdown
