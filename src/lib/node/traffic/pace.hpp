#pragma once

#include "common/util/time.hpp"

namespace iogate::traffic {

/// Fewer bytes than this, in a second or on a whole connection, are chatter and not a transfer.
inline constexpr double kBulkBytes = 16 << 10;

/// The time from one sample to the next, which the later one stands for.
struct Interval {
  Time end;
  Seconds length{0};
  /// LearnStreamRate, which turns bytes into the time that a healthy stream takes for them.
  double stream_rate = 1;

  /// How many healthy streams it takes to move these bytes in the interval.
  double streams_for(double bytes) const { return bytes / (stream_rate * length.count()); }
};

/// What the processes behind some traffic did with the CPU.
struct CpuUse {
  /// A thread could run at the sample.
  bool runnable = false;
  /// During the interval.
  Seconds used{0};
};

/// Tells a transfer that goes on, at whatever rate, from single bursts. Storage that is fast keeps
/// a slow client waiting for almost no time, so no sample would catch that client at it.
class Pace {
 public:
  /// Call at every sample, with the bytes since the previous one and the time of the last of them.
  void observe(const Interval& interval, double bytes, Time moved);
  /// Whether bulk has moved twice in short order, and more of it is not overdue.
  bool steady(Time now) const;

 private:
  /// The bytes that are not yet bulk, and since when they have been gathering.
  double gathered_ = 0;
  Time gathering_since_;
  Time last_bulk_;
  bool bulk_at_last_sample_ = false;
  /// Between the last two; 0 if they were too far apart.
  Seconds gap_{0};
};

/// The part of a stream that a steady transfer takes when it is not waiting. That is all of it,
/// unless the client is slow because it computes: then it is its transfer time against CPU time.
double steady_share(const Interval& interval, double bytes, const CpuUse& cpu);

}  // namespace iogate::traffic
