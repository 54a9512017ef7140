#pragma once

// The floor of a collapse looks like a plateau, and more streams cannot tell them apart. So, as in
// BBR, an SE that stays slow at its optimum is now and then given half the streams.

#include <optional>

#include "monitor/slowdown/felt.hpp"

namespace iogate::control {

class DownwardProbe {
 public:
  /// `passed` is in report intervals, and `is_wanted` says that jobs wait.
  void update(const slowdown::Felt& felt, double optimum, bool is_wanted, double passed);
  /// The streams to keep to. Empty between probes.
  std::optional<double> streams() const {
    return probe_ ? std::optional(probe_->streams) : std::nullopt;
  }

 private:
  /// Times are in report intervals.
  struct Probe {
    double streams = 0;
    /// The fewest that have been open.
    double fewest = 0;
    double length = 0;
    double since_fewest = 0;
    double reached_for = 0;
  };

  std::optional<Probe> probe_;
  /// For how long the SE has been slow at its optimum, and must be for the next probe.
  double slow_for_ = 0;
  double patience_ = 3;
};

}  // namespace iogate::control
