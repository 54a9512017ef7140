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
  std::optional<double> streams() const { return streams_; }

 private:
  std::optional<double> streams_;
  /// All in report intervals: since the probe began, and since the streams have been so few.
  double length_ = 0;
  double reached_for_ = 0;
  /// For how long the SE has been slow at its optimum, and must be for the next probe.
  double slow_for_ = 0;
  double patience_ = 3;
};

}  // namespace iogate::control
