#pragma once

// The bounds on pausing a job. The service plans with them, and each node keeps them by itself.

#include <algorithm>

#include "common/util/time.hpp"

namespace iogate::service {

/// Far below the time after which a file server, or an MPI peer, gives up on a silent client.
inline constexpr Seconds kLongestPause{3};
/// Between two pauses, so that a job makes progress, and its node can see what it does now.
inline constexpr Seconds kShortestRun{0.1};
/// A job with fewer streams than this mostly computes.
inline constexpr double kMovingStreams = 0.5;

/// How often a step is sampled while a brake is engaged.
inline Seconds braking_sample_gap(Seconds report_interval) {
  // Each sample may cause a report, and the service takes 20 a second.
  return std::max(report_interval / 8, Seconds(0.1));
}

}  // namespace iogate::service
