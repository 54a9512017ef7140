#include "monitor/daemon/service.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "monitor/publish/history.hpp"
#include "monitor/publish/metrics.hpp"

namespace iogate {
namespace {

/// The controllers' state is large and changes in most rounds, and a crash that loses a few rounds
/// of it does no harm.
constexpr int kRoundsPerSave = 5;
/// Between polls, the pause after the nodes' news is so many times the work of publishing it.
constexpr double kPausePerNews = 50;
/// In controllers.json, after an SE's name.
constexpr const char* kSpeedsKey = "/speeds";

/// Whether `next` has come. If so it moves on by whole intervals, so that it does not drift.
bool is_due(Time& next, Seconds interval, Time now) {
  if (now < next) return false;
  next += interval * (std::floor((now - next) / interval) + 1);
  return true;
}

/// The entries of the monitor that ran before stand until there are good new ones, so that a
/// restart does not flip the gate to its fallback budget. They keep their times, and so still
/// expire.
Snapshot inherited_snapshot(const std::string& state_dir) {
  try {
    return decode_snapshot(read_file(snapshot_path(state_dir), kStateFileLimit));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Service::Service(Config config, const DetachedThreads& threads)
    : threads_(threads),
      state_dir_(std::make_unique<StateDir>(config.state_dir)),
      snapshot_(inherited_snapshot(config.state_dir)),
      prestager_(threads),
      jobs_(threads, nodes_) {
  std::map<std::string, Json> learned;
  try {
    learned = state_dir_->load_controllers();
  } catch (const Error& error) {
    log_line(fmt::format("the controllers start afresh: controllers.json: {}", error.what()));
  }
  install(std::move(config), learned);
  incidents_.resume(*config_);
  for (const ResourceConfig& resource : config_->resources)
    nodes_.restore(resource.name, learned[resource.name + kSpeedsKey]);
  for (ResourceMonitor& monitor : monitors_) {
    if (const SnapshotEntry* entry = entry_for(monitor.resource().name, snapshot_))
      monitor.inherit(*entry, steady_now());
  }
}

void Service::reconfigure(Config config) {
  if (!state_dir_->is(config.state_dir)) state_dir_ = std::make_unique<StateDir>(config.state_dir);
  install(std::move(config), controller_states());
}

void Service::install(Config config, const std::map<std::string, Json>& controller_states) {
  const auto shared = std::make_shared<const Config>(std::move(config));
  jobs_.configure(shared, service::slurm_access());
  nodes_.configure(*shared);
  std::vector<ResourceMonitor> monitors;
  for (std::size_t id = 0; id < shared->resources.size(); ++id) {
    const ResourceConfig& resource = shared->resources[id];
    if (!resource.monitor.monitored() && !resource.monitor.is_nodes() &&
        resource.control.kind == ControllerKind::kThreshold) {
      continue;
    }
    const auto old = std::find_if(
        monitors_.begin(), monitors_.end(),
        [&](const ResourceMonitor& monitor) { return monitor.resource().name == resource.name; });
    ResourceMonitor& monitor =
        monitors.emplace_back(shared, static_cast<ResourceId>(id), nodes_, threads_,
                              old != monitors_.end() ? &*old : nullptr);
    monitor.restore(controller_states);
  }
  if (config_ && config_->service.listen != shared->service.listen) web_.reset();
  monitors_ = std::move(monitors);
  config_ = shared;
  next_round_ = steady_now();
  next_record_ = next_save_ = next_round_ + config_->poll_interval;
  log_line(fmt::format("watching {} of {} resources every {:g} s; state in {}", monitors_.size(),
                       config_->resources.size(), config_->poll_interval.count(),
                       config_->state_dir));
}

Time Service::step(Time now) {
  const Config& config = *config_;
  const bool new_round = is_due(next_round_, config.poll_interval, now);
  if (!log_.attempt(
          "StateDir", [this] { state_dir_->keep(); }, now))
    return next_round_;
  gate_.refresh(config, now);
  log_.attempt(
      "overrides.json", [this] { read_overrides(); }, now);
  take_news(now);
  publish(now);
  jobs_.update(snapshot_, overrides_);
  if (std::exchange(has_news_, false) || new_round) {
    log_.attempt(
        "jobs.json", [&] { jobs_.publish(config); }, now);
    next_news_ = now + std::max(service::report_pace(config).shortest / 3,
                                kPausePerNews * (steady_now() - now));
  }
  if (new_round) {
    log_.attempt(
        "prestaging", [this] { read_wanted_files(); }, now);
  }
  log_.attempt(
      "starting to prestage", [&] { prestager_.update(config, wanted_files_, now, log_); }, now);
  const Seconds record_interval = config.service.history_interval.value_or(config.poll_interval);
  if (is_due(next_record_, record_interval, now)) record(now);
  if (is_due(next_save_, kRoundsPerSave * config.poll_interval, now)) save(now);
  if (config.service.listen || config.service.metrics_file) export_metrics(now);
  Time next = std::min(next_round_, next_record_);
  // The gate should learn the cause as soon as a reading expires, or it would blame the monitor.
  for (const ResourceMonitor& monitor : monitors_) {
    if (monitor.stale_at() > now) next = std::min(next, monitor.stale_at());
  }
  return next;
}

bool Service::exchange(Time now) {
  log_.attempt(
      "time limits", [this] { jobs_.exchange(*config_); }, now);
  take_news(now);
  const std::optional<FileStamp> stamp = stamp_of(overrides_path(config_->state_dir));
  return std::exchange(overrides_stamp_, stamp) != stamp || (has_news_ && now >= next_news_);
}

void Service::take_news(Time now) {
  if (nodes_.advance(now) && config_->is_guarded_by_nodes()) has_news_ = true;
}

SnapshotEntry Service::update(ResourceMonitor& monitor, const Reading& polled,
                              const Override& orders, Time now) {
  const std::string& name = monitor.resource().name;
  const service::StorageStreams::Figures steered = jobs_.figures_of(name);
  RoomEvidence known{.transfers = static_cast<double>(steered.recently_held), .orders = orders};
  std::optional<Usage> usage;
  if (const ResourceStatus* at_gate = gate_.resource(name)) {
    if (at_gate->high > 0) known.thresholds = {at_gate->low, at_gate->high};
    steered.add_to(usage.emplace(at_gate->usage));
  }
  SnapshotEntry entry = monitor.update(polled, usage, std::move(known), now, log_);
  entry.paused_steps = steered.paused;
  return entry;
}

void Service::publish(Time now) {
  const std::vector<Override> orders = overrides_.by_resource(*config_, wall_now());
  jobs_.refresh_figures();
  Snapshot snapshot;
  for (ResourceMonitor& monitor : monitors_) {
    if (const std::optional<Reading> polled = monitor.read(now)) {
      snapshot.push_back(update(monitor, *polled, orders[monitor.id()], now));
    } else if (const SnapshotEntry* old = entry_for(monitor.resource().name, snapshot_)) {
      snapshot.push_back(*old);
    }
  }
  snapshot_ = std::move(snapshot);
  const std::string path = snapshot_path(config_->state_dir);
  published_ = log_.attempt(
      "snapshot", [&] { replace_file(path, encode_snapshot(snapshot_), 0644); }, now);
}

/// A file that cannot be read leaves what it last said in force.
void Service::read_overrides() {
  const std::string path = overrides_path(config_->state_dir);
  if (const std::optional<FileStamp> stamp = stamp_of(path))
    overrides_ =
        stamp->is_regular ? decode_overrides(read_file(path, kStateFileLimit)) : Overrides{};
}

void Service::read_wanted_files() {
  wanted_files_.clear();
  const std::string path = private_status_path(config_->state_dir);
  const auto prestages = [](const ResourceConfig& resource) {
    return !resource.prestage_command.empty();
  };
  if (std::any_of(config_->resources.begin(), config_->resources.end(), prestages) &&
      access(path.c_str(), F_OK) == 0) {
    wanted_files_ = decode_private_status(read_file(path, kStateFileLimit)).prestage;
  }
}

void Service::record(Time now) {
  const Status status = gate_.next_record(
      *config_, snapshot_, [this](const std::string& name) { return jobs_.figures_of(name); });
  log_.attempt(
      "IncidentCommand", [&] { incidents_.take(*config_, status, jobs_.users()); }, now);
  const std::size_t size = config_->service.history_size;
  if (size == 0) return;
  log_.attempt(
      "history", [&] { append_history(config_->state_dir, status, size); }, now);
}

std::map<std::string, Json> Service::controller_states() const {
  std::map<std::string, Json> states;
  for (const ResourceMonitor& monitor : monitors_) monitor.save(states);
  for (const auto& [storage, speeds] : nodes_.save()) states[storage + kSpeedsKey] = speeds;
  return states;
}

void Service::save(Time now) {
  log_.attempt(
      "controllers", [this] { state_dir_->save_controllers(controller_states()); }, now);
}

void Service::export_metrics(Time now) {
  const ServiceConfig& service = config_->service;
  const std::string metrics = render_metrics({.config = *config_,
                                              .snapshot = snapshot_,
                                              .published = published_,
                                              .gate = gate_.status(),
                                              .prestaged = prestager_.counts(),
                                              .jobs = jobs_.metrics()});
  if (const auto& file = service.metrics_file) {
    log_.attempt(
        "MetricsFile", [&] { replace_file(*file, metrics, 0644); }, now);
  }
  if (const auto& address = service.listen; address && !web_) {
    log_.attempt(
        "Listen", [&] { web_ = std::make_unique<WebServer>(*address); }, now);
  }
  if (web_) web_->publish({metrics, gate_.text()});
}

}  // namespace iogate
