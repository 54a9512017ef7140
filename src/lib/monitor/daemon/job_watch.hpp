#pragma once

#include <memory>
#include <optional>

#include "common/config/config.hpp"
#include "monitor/daemon/delay_files.hpp"
#include "monitor/daemon/mode_watch.hpp"
#include "monitor/jobs/job_server.hpp"
#include "monitor/publish/metrics.hpp"

namespace iogate {

/// Runs the job service while JobService is set, and passes on what it learns.
class JobWatch {
 public:
  void configure(const std::shared_ptr<const Config>& shared, const service::SlurmAccess& access);
  /// Gives the service the latest readings, and the orders in overrides.json. Throws Error if that
  /// file is damaged; the readings still arrive.
  void update(const Config& config, const Snapshot& snapshot);
  /// Sums up the jobs, and replaces jobs.json. Throws Error if that cannot be written.
  void publish(const Config& config);
  /// Tells the gate which jobs lose time, and takes its answer. Call it several times a second.
  /// Throws Error if either file fails.
  void exchange_delays(const Config& config);
  /// As of the last publish(). Empty without JobService.
  const std::optional<JobMetrics>& metrics() const { return metrics_; }

 private:
  std::vector<Address> addresses_;
  std::unique_ptr<service::JobServer> server_;
  /// After `server_`, so that it stops first.
  std::optional<ModeWatch> mode_watch_;
  DelayFiles delay_files_;
  std::optional<uid_t> slurm_user_;
  UnixNames names_;
  Overrides overrides_;
  std::optional<JobMetrics> metrics_;
};

/// What nodes need to know of the configuration.
service::NodeSettings node_settings(const Config& config);

}  // namespace iogate
