#pragma once

#include <deque>
#include <optional>

#include "common/util/time.hpp"

namespace iogate {

/// Turns the samples of a counter into its rate per second.
class Rate {
 public:
  /// The rate spans at least `window`, once the samples reach that far back.
  explicit Rate(Seconds window = Seconds(0)) : window_(window) {}

  /// Throws FirstSample until there are two, and Error if the counter went back. A sample that is
  /// no newer than the last repeats the last rate.
  double update(double count, Time taken);
  void restart(double count, Time taken) { samples_ = {{count, taken}}; }

 private:
  struct Sample {
    double count;
    Time taken;
  };

  Seconds window_;
  std::deque<Sample> samples_;
};

/// Follows the time stamp of something that another program keeps writing. A stamp is compared
/// with the calendar once, when it is new, and ages by the steady clock from then on. So a clock
/// that jumps neither expires a live writer nor keeps a dead one alive.
class Freshness {
 public:
  /// When the stamped data was written.
  Time written(WallTime stamp, Time now, WallTime wall);
  /// The same, but throws if it was more than `max_age` ago. A `max_age` of 0 accepts any age.
  Time require(WallTime stamp, Seconds max_age);

 private:
  std::optional<WallTime> stamp_;
  Time written_;
};

/// Throws StaleData past `max_age`, unless that is 0.
void require_recent(Seconds age, Seconds max_age);

}  // namespace iogate
