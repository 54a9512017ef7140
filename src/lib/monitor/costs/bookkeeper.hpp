#pragma once

// Joins the record of open runs to the estimator, for the monitor and for the simulator.

#include "monitor/costs/estimator.hpp"
#include "monitor/record/open_runs.hpp"

namespace iogate {

struct Bookkeeper {
  OpenRuns runs;
  CostEstimator estimator;

  /// Tells the estimator what `runs` has been told.
  void learn(const Config& config, WallTime now) {
    runs.visit_changed(
        [&](const RunRecord& record) { return estimator.observe(record, config, now); });
  }

  /// Call once a poll interval. It marks the jobs in `live` that are done reading.
  std::shared_ptr<const Costs> conclude(LiveJobs& live, const Config& config) {
    runs.take(live);
    runs.advance(live.time);
    learn(config, live.time);
    for (LiveJobs::Job& job : live.jobs) {
      const RunRecord* record = runs.running(job.id);
      job.is_done_reading = record != nullptr && estimator.is_done_reading(*record);
    }
    return estimator.costs(config, live.time);
  }
};

}  // namespace iogate
