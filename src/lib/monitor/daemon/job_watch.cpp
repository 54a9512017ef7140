#include "monitor/daemon/job_watch.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/service/credential.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/log.hpp"
#include "common/util/private_file.hpp"
#include "monitor/daemon/state_dir.hpp"

namespace iogate {
namespace {

void warn_if_untrusted(const Config& config, std::optional<uid_t> slurm_user) {
  const uid_t own = geteuid();
  if (own == 0 || own == slurm_user || own == find_uid(config.job_service.monitor_user)) {
    return;
  }
  log_line(fmt::format("JobService: no client will trust user {}, who is not MonitorUser, {}", own,
                       config.job_service.monitor_user));
}

JobMetrics sum_up(const service::JobServer::Summary& summary,
                  const service::JobServer::Health& health) {
  JobMetrics metrics{health.listening, health.reporters, health.refusals, {}};
  for (const service::StorageStreams::Figures& figures : summary.storage) {
    metrics.storage[figures.name].steered = figures;
  }
  for (const service::JobUsage& job : summary.jobs) {
    for (const service::Rates& rates : job.rates) {
      const auto found = metrics.storage.find(rates.storage);
      if (found == metrics.storage.end()) continue;
      JobMetrics::Storage& sum = found->second;
      sum.jobs += rates.streams > 0 && !job.has_ended ? 1 : 0;
      sum.streams += rates.streams;
      sum.read_bytes_per_second += rates.read_bytes_per_second;
      sum.write_bytes_per_second += rates.write_bytes_per_second;
    }
  }
  return metrics;
}

}  // namespace

service::NodeSettings node_settings(const Config& config) {
  const service::ReportPace pace = service::report_pace(config);
  service::NodeSettings settings{pace.interval, {}, pace.shortest};
  for (std::size_t id = 0; id < config.resources.size(); ++id) {
    const ResourceConfig& resource = config.resources[id];
    if (!resource.is_storage()) continue;
    settings.storage.push_back({resource.name, resource.traffic, config.default_storage == id});
  }
  return settings;
}

void JobWatch::configure(const std::shared_ptr<const Config>& shared,
                         const service::SlurmAccess& access) {
  const Config& config = *shared;
  const std::vector<Address>& addresses = config.job_service.addresses;
  if (std::exchange(addresses_, addresses) != addresses) {
    mode_watch_.reset();
    server_.reset();
    delay_files_ = {};
  }
  if (addresses.empty()) {
    metrics_.reset();
    record_keeper_.reset();
    // They name jobs, and would stay for good.
    for (const auto path_in : {live_jobs_path, delays_path, costs_path})
      unlink(path_in(config.state_dir).c_str());
    return;
  }
  slurm_user_ = find_uid(access.slurm_user);
  may_name_users_ = !access.private_jobs && !access.private_usage;
  warn_if_untrusted(config, slurm_user_);
  names_ = UnixNames(config, names_);
  if (record_keeper_ && record_keeper_->state_dir() == config.state_dir) {
    record_keeper_->configure(shared);
  } else {
    record_keeper_.emplace(shared, slurm_user_, inbox_, nodes_, threads_);
  }
  const service::JobServer::Settings settings{node_settings(config), access, shared, names_,
                                              inbox_};
  if (server_) return server_->configure(settings);
  server_ = std::make_unique<service::JobServer>(addresses, settings);
  mode_watch_.emplace([server = server_.get()](Mode mode) { server->set_mode(mode); });
}

void JobWatch::refresh_figures() {
  figures_.clear();
  if (!server_) return;
  for (const service::StorageStreams::Figures& figures : server_->figures())
    figures_[figures.name] = figures;
}

service::StorageStreams::Figures JobWatch::figures_of(const std::string& storage) const {
  const auto found = figures_.find(storage);
  return found != figures_.end() ? found->second : service::StorageStreams::Figures{};
}

void JobWatch::update(const Snapshot& snapshot, const Overrides& overrides) {
  if (!server_) return;
  Inputs inputs{{}, overrides};
  for (const SnapshotEntry& entry : snapshot) {
    inputs.readings.push_back({entry, steady_time_of(entry.time)});
  }
  server_->update(std::make_shared<const Inputs>(std::move(inputs)));
}

void JobWatch::exchange(const Config& config) {
  if (!server_) return;
  record_keeper_->collect();
  delay_files_.exchange(*server_, config.state_dir, slurm_user_);
}

void JobWatch::publish(const Config& config) {
  if (!server_) return;
  service::JobServer::Summary summary = server_->summary();
  const service::JobServer::Health health = server_->health();
  record_keeper_->conclude(summary.live, {health.refusals, health.distrusts});
  metrics_ = sum_up(summary, health);
  users_.update(summary.jobs);
  if (may_name_users_) users_.add_to(*metrics_);
  replace_private_file(live_jobs_path(config.state_dir), encode_live_jobs(summary.live),
                       slurm_user_);
}

}  // namespace iogate
