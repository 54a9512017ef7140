#pragma once

#include <memory>
#include <optional>

#include "config/config.hpp"
#include "monitor/jobs/job_server.hpp"
#include "monitor/publish/metrics.hpp"
#include "state/live_jobs.hpp"

namespace iogate {

/// Runs the job service while JobService is set, and passes on what it learns.
class JobWatch {
 public:
  void configure(const Config& config, const service::SlurmAccess& access);
  /// Sums up the jobs, and replaces jobs.json. Throws Error if that cannot be written.
  void publish(const Config& config, Time now);
  /// As of the last publish(). Empty without JobService.
  const std::optional<JobMetrics>& metrics() const { return metrics_; }

 private:
  std::vector<Address> addresses_;
  std::unique_ptr<service::JobServer> server_;
  std::optional<uid_t> slurm_user_;
  std::optional<JobMetrics> metrics_;
};

/// What nodes need to know of the configuration.
service::NodeSettings node_settings(const Config& config);

/// Leaves out traffic with an SE that is not configured, or not any more.
LiveJobs live_jobs(const Config& config, const std::vector<service::JobUsage>& jobs, WallTime time);

}  // namespace iogate
