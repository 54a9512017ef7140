#pragma once

#include <memory>
#include <optional>

#include "common/config/config.hpp"
#include "monitor/daemon/delay_files.hpp"
#include "monitor/daemon/heavy_users.hpp"
#include "monitor/daemon/mode_watch.hpp"
#include "monitor/daemon/record_keeper.hpp"
#include "monitor/jobs/job_server.hpp"
#include "monitor/publish/metrics.hpp"

namespace iogate {

/// Runs the job service while JobService is set, and passes on what it learns.
class JobWatch {
 public:
  /// `nodes` must outlive it.
  JobWatch(const DetachedThreads& threads, slowdown::NodesView& nodes)
      : threads_(threads), nodes_(nodes) {}

  void configure(const std::shared_ptr<const Config>& shared, const service::SlurmAccess& access);
  /// Notes what the transfer slots and the brakes are doing, for figures_of().
  void refresh_figures();
  /// All 0 without a job service.
  service::StorageStreams::Figures figures_of(const std::string& storage) const;
  /// Gives the service the latest rooms and orders.
  void update(const Snapshot& snapshot, const Overrides& overrides);
  /// Sums up the jobs, and replaces jobs.json and costs.json. Throws Error if that cannot be
  /// written.
  void publish(const Config& config);
  /// Takes in the starts and ends of jobs, tells the gate which lose time, and takes its answer.
  /// Call it several times a second. Throws Error if either file fails.
  void exchange(const Config& config);
  /// As of the last publish(). Empty without JobService.
  const std::optional<JobMetrics>& metrics() const { return metrics_; }
  /// The same. Null without JobService.
  const HeavyUsers* users() const { return server_ ? &users_ : nullptr; }

 private:
  DetachedThreads threads_;
  slowdown::NodesView& nodes_;
  std::vector<Address> addresses_;
  std::shared_ptr<service::ReportInbox> inbox_ = std::make_shared<service::ReportInbox>();
  /// Before `server_`, so that it gets the last report that the server takes.
  std::optional<RecordKeeper> record_keeper_;
  std::unique_ptr<service::JobServer> server_;
  /// After `server_`, so that it stops first.
  std::optional<ModeWatch> mode_watch_;
  DelayFiles delay_files_;
  std::optional<uid_t> slurm_user_;
  UnixNames names_;
  std::map<std::string, service::StorageStreams::Figures> figures_;
  std::optional<JobMetrics> metrics_;
  HeavyUsers users_{threads_};
  bool may_name_users_ = false;
};

/// What nodes need to know of the configuration.
service::NodeSettings node_settings(const Config& config);

}  // namespace iogate
