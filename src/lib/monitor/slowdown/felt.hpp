#pragma once

// What the nodes feel of one server.

#include "common/util/time.hpp"

namespace iogate::slowdown {

/// Streams that are slower than usual by less than this factor are calm.
inline constexpr double kCalm = 1.15;
/// No server is overloaded by so few.
inline constexpr double kFewStreams = 2.5;

struct Felt {
  /// Only this cluster's.
  double streams = 0;
  double bytes_per_second = 0;
  /// How many times as long as usual the streams take for the same work. At least 1.
  double slowdown = 1;
  /// One stream's speed, in a unit that stays the same when the usual speeds are revised.
  double speed = 1;
  /// The streams that were open while that speed was measured. It is 0 if no speed was.
  double crowd = 0;
  Time taken{};
  /// Several streams wait, and none has been served lately.
  bool is_stalled = false;
  /// The most that have been served without a slowdown.
  double calm_streams = 0;

  /// It is 1 where the streams take twice as long as usual.
  double load() const { return slowdown - 1; }
};

}  // namespace iogate::slowdown
