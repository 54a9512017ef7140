#pragma once

#include <optional>

#include "common/state/limits.hpp"

namespace iogate::service {

/// The part of an overloaded SE's optimum that running jobs may have: the streams that they use,
/// over Occupancy::fill. Both are averaged, because the monitor sees the streams late.
class Capacity {
 public:
  /// Call once a poll interval, with the mean of the streams in use since the last call, and those
  /// that are in use or wanted now. With `is_lumpy`, one job that takes turns is wider than the
  /// optimum, so that each reading finds the SE either overloaded or idle.
  void observe(const Limits& limits, double used, double wanted, bool is_lumpy);

  /// At least 1. Empty until an overload, and again once all that is wanted has fitted for a while.
  std::optional<double> streams() const { return streams_; }

 private:
  double mean_used_ = 0;
  double mean_fill_ = 0;
  int calm_polls_ = 0;
  int underused_polls_ = 0;
  std::optional<double> streams_;
};

/// So many polls in a row show that demand fits, and not just that it has a gap.
inline constexpr int kCalmPolls = 5;

}  // namespace iogate::service
