#pragma once

#include <map>

#include "tools/report/report.hpp"

namespace iogate::report {

/// Sums up the records that one resource has in one mode.
class ModeTally {
 public:
  /// `span` is the time for which the record stands.
  void add(const Status& status, const ResourceStatus& resource, bool gate_reports, Seconds span);
  void add_starts(const std::string& account, double jobs, Seconds waited);
  Seconds recorded() const { return recorded_; }
  Part finish(Mode mode) const;

  /// The IO-bound jobs that started, and those of them that enforce mode would have held.
  double started = 0;
  double would_hold = 0;
  /// Seconds, summed over transfers and over steps.
  double transfers_waited = 0;
  double paused = 0;
  double would_pause = 0;

 private:
  struct Mean {
    double sum = 0;
    double weight = 0;

    void add(double value, double times) {
      sum += value * times;
      weight += times;
    }
    std::optional<double> get() const {
      return weight > 0 ? plausible(sum / weight) : std::nullopt;
    }
  };

  Seconds recorded_{0};
  Mean overloaded_, throughput_, cpu_use_, wait_;
  int most_held_ = 0;
  std::map<std::string, Mean> accounts_;
  std::map<std::string, double> causes_;
};

}  // namespace iogate::report
