#include "monitor/daemon/job_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "service/credential.hpp"
#include "util/error.hpp"
#include "util/log.hpp"
#include "util/private_file.hpp"

namespace iogate {
namespace {

/// A shorter PollInterval suits a source on the controller, but not every step of the cluster.
constexpr Seconds kShortestReportInterval{0.25};

void warn_if_untrusted(const Config& config, std::optional<uid_t> slurm_user) {
  const uid_t own = geteuid();
  if (own == 0 || own == slurm_user || own == service::find_uid(config.job_service.monitor_user)) {
    return;
  }
  log_line(fmt::format("JobService: no client will trust user {}, who is not MonitorUser, {}", own,
                       config.job_service.monitor_user));
}

JobMetrics sum_up(const Config& config, const std::vector<service::JobUsage>& jobs,
                  const service::JobServer::Health& health) {
  JobMetrics metrics{health.listening, health.reporters, health.refusals, {}};
  for (const ResourceConfig& resource : config.resources) {
    if (resource.is_storage()) metrics.storage[resource.name];
  }
  for (const service::JobUsage& job : jobs) {
    for (const service::Rates& rates : job.rates) {
      const auto found = metrics.storage.find(rates.storage);
      if (found == metrics.storage.end()) continue;
      JobMetrics::Storage& sum = found->second;
      sum.jobs += rates.streams > 0 ? 1 : 0;
      sum.streams += rates.streams;
      sum.read_bytes_per_second += rates.read_bytes_per_second;
      sum.write_bytes_per_second += rates.write_bytes_per_second;
    }
  }
  return metrics;
}

}  // namespace

service::NodeSettings node_settings(const Config& config) {
  service::NodeSettings settings{std::max(config.poll_interval, kShortestReportInterval), {}};
  for (std::size_t id = 0; id < config.resources.size(); ++id) {
    const ResourceConfig& resource = config.resources[id];
    if (!resource.is_storage()) continue;
    settings.storage.push_back({resource.name, resource.traffic, config.default_storage == id});
  }
  return settings;
}

LiveJobs live_jobs(const Config& config, const std::vector<service::JobUsage>& jobs,
                   WallTime time) {
  LiveJobs live{time, {}, {}};
  std::map<std::string_view, std::uint16_t> indexes;
  for (const ResourceConfig& resource : config.resources) {
    if (!resource.is_storage()) continue;
    indexes[resource.name] = static_cast<std::uint16_t>(live.storage.size());
    live.storage.push_back(resource.name);
  }
  live.jobs.reserve(jobs.size());
  for (const service::JobUsage& job : jobs) {
    live.jobs.push_back({job.job, job.measured, {}});
    for (const service::Rates& rates : job.rates) {
      const auto index = indexes.find(rates.storage);
      if (index == indexes.end() || rates.streams == 0) continue;
      live.jobs.back().uses.push_back({index->second, rates.streams});
    }
  }
  return live;
}

void JobWatch::configure(const Config& config, const service::SlurmAccess& access) {
  const std::vector<Address>& addresses = config.job_service.addresses;
  if (std::exchange(addresses_, addresses) != addresses) server_.reset();
  if (addresses.empty()) {
    metrics_.reset();
    // It expires anyway, but names jobs and would stay for good.
    unlink(live_jobs_path(config.state_dir).c_str());
    return;
  }
  slurm_user_ = service::find_uid(access.slurm_user);
  warn_if_untrusted(config, slurm_user_);
  const service::JobServer::Settings settings{node_settings(config), access};
  if (server_) return server_->configure(settings);
  server_ = std::make_unique<service::JobServer>(addresses, settings);
}

void JobWatch::publish(const Config& config, Time now) {
  if (!server_) return;
  const std::vector<service::JobUsage> jobs = server_->jobs(now);
  metrics_ = sum_up(config, jobs, server_->health());
  replace_private_file(live_jobs_path(config.state_dir),
                       encode_live_jobs(live_jobs(config, jobs, wall_now())), slurm_user_);
}

}  // namespace iogate
