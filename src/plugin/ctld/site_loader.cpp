#include "plugin/ctld/site_loader.hpp"

#include "common/util/error.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

/// How often a user or group is looked up again after the name service has failed.
constexpr Seconds kLookupRetry{10};

/// Turning the gate off must work whatever else is wrong. Turning it on takes a good configuration.
Mode mode_under(const ConfigSource& source, const Site& site) {
  const Mode wanted = read_mode(source.scheduler_parameters).value_or(Mode::kEnforce);
  return wanted != Mode::kEnforce ? wanted : site.config.settings.mode;
}

}  // namespace

ConfigSource SiteLoader::current_source() {
  return {std::string(view(slurm_conf.slurm_conf)), std::string(view(slurm_conf.sched_params)),
          std::string(view(slurm_conf.state_save_location))};
}

std::shared_ptr<const Setup> SiteLoader::setup() const {
  const std::lock_guard lock(mutex_);
  return setup_;
}

void SiteLoader::request(ConfigSource source) {
  const std::lock_guard lock(mutex_);
  auto next = std::make_shared<Setup>(*setup_);
  next->mode = mode_under(source, *next->site);
  next->is_loading = true;
  setup_ = std::move(next);
  request_ = std::move(source);
  requested_.notify_one();
}

void SiteLoader::work() {
  std::unique_lock lock(mutex_);
  requested_.wait_for(lock, kLookupRetry, [this] { return request_.has_value(); });
  const std::optional<ConfigSource> source = std::exchange(request_, std::nullopt);
  lock.unlock();
  if (source) return load(*source);
  const std::shared_ptr<const Setup> before = setup();
  const Site& site = *before->site;
  if (site.names.problem().empty()) return;
  UnixNames names(site.config, site.names);
  if (names == site.names) return;
  Setup next = *before;
  next.site = std::make_shared<Site>(site.config, std::move(names));
  publish(std::move(next));
}

void SiteLoader::load(const ConfigSource& source) {
  Setup next = *setup();
  std::optional<Config> config;
  next.problem = failure_of([&] { config = load_and_save_config(source); });
  if (!config && !next.is_configured && is_reconfigured_process())
    config = load_saved_config(source);
  if (config) {
    UnixNames names(*config, next.site->names);
    next.site = std::make_shared<Site>(std::move(*config), std::move(names));
    next.is_configured = true;
  }
  if (!next.problem.empty()) {
    next.problem += next.is_configured ? "; the last good configuration stays"
                                       : "; with no good configuration the gate is open";
  }
  next.mode = mode_under(source, *next.site);
  publish(std::move(next));
}

void SiteLoader::publish(Setup next) {
  const std::lock_guard lock(mutex_);
  next.is_loading = request_.has_value();
  if (request_) next.mode = mode_under(*request_, *next.site);
  setup_ = std::make_shared<Setup>(std::move(next));
}

}  // namespace iogate::ctld
