#pragma once

// How often a step reports to the job service.

#include <algorithm>

#include "common/config/config.hpp"

namespace iogate::service {

struct ReportPace {
  Seconds interval{5};
  /// Between the first reports of a step.
  Seconds shortest{5};

  /// The gap doubles from one report to the next, until it is the interval.
  Seconds gap_at(Seconds age) const { return std::min(std::max(age, shortest), interval); }
  /// A step that has been silent for this long is taken to be gone.
  Seconds until_lost() const { return 3 * interval; }
};

/// The limits on streams are worked out anew as often.
inline Seconds report_interval(const Config& config) {
  // A shorter PollInterval suits a source on the controller, but not every step of the cluster.
  return std::max(config.poll_interval, Seconds(0.25));
}

/// Where the nodes guard an SE, each batch of jobs waits for the first reports of the one before.
inline ReportPace report_pace(const Config& config) {
  const Seconds interval = report_interval(config);
  return {interval,
          config.is_guarded_by_nodes() ? std::max(0.15 * interval, Seconds(0.2)) : interval};
}

}  // namespace iogate::service
