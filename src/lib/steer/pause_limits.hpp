#pragma once

// The bounds on pausing a job. The service plans with them, and each node keeps them by itself.

#include <algorithm>
#include <optional>

#include "util/time.hpp"

namespace iogate::service {

/// Far below the time after which an NFS or XRootD server gives up on a silent client.
inline constexpr Seconds kLongestPause{5};
/// Between two pauses, so that a job makes progress however many share the storage.
inline constexpr Seconds kShortestRun{0.5};
/// A step with fewer streams than this mostly computes.
inline constexpr double kMovingStreams = 0.5;

/// How often a step is sampled while a brake is engaged.
inline Seconds braking_sample_gap(Seconds report_interval) {
  // Each sample may cause a report, and the service takes 20 a second.
  return std::max(report_interval / 8, Seconds(0.1));
}

/// The most that a job may be paused in all. `left` is what remains of its time limit.
inline Seconds pause_allowance(std::optional<Seconds> time_limit, Seconds left) {
  // People ask for more than a tenth over what they need.
  constexpr double kShareOfLimit = 0.1;
  // A job that has got this near to its limit may need all the rest.
  constexpr double kLastShare = 0.25;
  constexpr Seconds kWithoutLimit = std::chrono::hours(2);
  if (!time_limit) return kWithoutLimit;
  return left > kLastShare * *time_limit ? kShareOfLimit * *time_limit : Seconds(0);
}

}  // namespace iogate::service
