// The configuration, the clock and the steps. Transfers and lists have files of their own.

#include "steer/steering.hpp"

#include <algorithm>

namespace iogate::service {
namespace {

bool counts_open_files(const MonitorConfig& monitor) {
  return std::ranges::any_of(monitor.sources, [&](const SourceConfig& source) {
    return source.kind == SourceKind::kDcache ||
           (source.kind == SourceKind::kXrootd &&
            (source.optimum.streams || monitor.optimum.streams));
  });
}

}  // namespace

Seconds report_interval(const Config& config) {
  // A shorter PollInterval suits a source on the controller, but not every step of the cluster.
  return std::max(config.poll_interval, Seconds(0.25));
}

Steering::Site::Site(std::shared_ptr<const Config> given, UnixNames unix_names)
    : config(std::move(given)), names(std::move(unix_names)) {}

void Steering::configure(std::shared_ptr<const Config> config, UnixNames names, Time now) {
  site_ = std::make_unique<Site>(std::move(config), std::move(names));
  const Config& current = *site_->config;
  table_.set_interval(report_interval(current));
  log_.set_interval(report_interval(current));
  for (auto& [name, storage] : storage_) storage.id = kNoResource;
  for (std::size_t id = 0; id < current.resources.size(); ++id) {
    const ResourceConfig& resource = current.resources[id];
    if (resource.is_storage()) storage_[resource.name].id = static_cast<ResourceId>(id);
  }
  for (auto& [id, step] : steps_) step.may_be_paused.reset();
  for (const auto& [id, holder] : holders_) {
    const Storage& storage = storage_.at(holder.storage);
    if (storage.streams.queue.holds(id)) charge_file(id, storage, now);
  }
  next_poll_ = Time::min();
}

void Steering::update(std::shared_ptr<const Inputs> inputs, Time now, WallTime wall) {
  inputs_ = std::move(inputs);
  refresh(now, wall);
}

void Steering::refresh(Time now, WallTime wall) {
  site_->inputs.apply(inputs_, site_->gate, wall);
  for (const auto& [name, known] : storage_) {
    StorageStreams::Conditions conditions{
        .limits = {}, .interval = report_interval(config()), .enforces = enforces()};
    if (known.id != kNoResource) {
      conditions.limits = site_->gate.resource(known.id).limits(now);
      conditions.counts_paused = counts_open_files(config().resources[known.id].monitor);
      conditions.has_brake =
          config().resources[known.id].brake && config().settings.mode != Mode::kOff;
    }
    touch(name, now).streams.set_conditions(conditions);
  }
}

void Steering::poll(Time now) {
  next_poll_ = now + report_interval(config());
  table_.expire(now);
  log_.advance(now);
  site_->readers.expire(now, config().settings.same_file_window);
  site_->gate.adopt(site_->gate.plan(), now);
  for (auto& [name, storage] : storage_) {
    storage.streams.poll(now);
    storage.streams.queue.find_idle(now, config().settings.max_wait);
  }
}

Steering::Storage& Steering::touch(const std::string& name, Time now) {
  Storage& storage = storage_.at(name);
  storage.streams.advance(now);
  touched_.insert(name);
  return storage;
}

Steering::Decisions Steering::decide(Time now, WallTime wall) {
  if (now >= next_poll_) {
    refresh(now, wall);
    poll(now);
  }
  for (auto at = timers_.begin(); at != timers_.end() && at->first <= now; ++at) {
    touch(at->second, now);
  }
  // A grant can end a pause on another SE.
  while (!touched_.empty()) {
    const std::string name = touched_.extract(touched_.begin()).value();
    Storage& storage = storage_.at(name);
    timers_.erase({std::exchange(storage.due, Time::max()), name});
    grant_slots(storage, now);
    apply_brake(storage, now);
    if (storage.due != Time::max()) timers_.emplace(storage.due, name);
    std::vector<std::string>& engaged = braking_.storage;
    if (storage.streams.is_engaged() == (std::ranges::count(engaged, name) > 0)) continue;
    if (std::erase(engaged, name) == 0) engaged.push_back(name);
    pending_.braking = braking_;
  }
  return std::exchange(pending_, {});
}

Time Steering::due() const {
  return timers_.empty() ? next_poll_ : std::min(next_poll_, timers_.begin()->first);
}

bool Steering::rules_allow_pause(Step& step, const std::optional<JobRecord>& record) const {
  if (!record) return true;
  if (!step.may_be_paused || step.record != record) {
    const JobFacts facts{.account = record->account,
                         .group = site_->names.group(record->gid),
                         .partition = record->partition,
                         .qos = record->qos,
                         .user = site_->names.user(step.uid),
                         .name = record->name,
                         .uid = step.uid,
                         .work_dir = record->work_dir};
    step.may_be_paused = site_->classifier.classify(record->comment, facts).brake.value_or(true);
    step.record = record;
  }
  return *step.may_be_paused;
}

double Steering::uncovered(std::uint32_t job, uid_t uid, const std::string& storage,
                           double streams) const {
  // Nodes give the default SE the traffic that no Mount or Hosts names, whichever slot it is under.
  const bool is_guess = config().resources[storage_.at(storage).id].traffic.empty();
  return std::max(streams - log_.covered(job, uid, is_guess ? "" : storage), 0.0);
}

void Steering::report(ClientId id, StepUsage usage, Time now) {
  table_.add(usage, now);
  if (usage.last) {
    if (usage.step == kBatchStep) log_.forget(usage.job);
    return forget_step(id, now);
  }
  Step& step = steps_.try_emplace(id, Step{usage.job, usage.uid}).first->second;
  steps_by_job_.emplace(step.job, id);
  const PauseState& pause = usage.pause;
  step.is_pausable = false;
  Seconds left{0};
  if (rules_allow_pause(step, pause.job)) {
    left =
        pause.allowance.value_or(Seconds(0)) - table_.paused_for(step.job) - step.would_pause_for;
    step.is_pausable = !pause.allowance || left > Seconds(0);
  }
  if (log_.is_holding(step.job, step.uid)) left = {};

  const double share = (pause.total + step.would_pause_for) / std::max(usage.wall, Seconds(1));
  std::vector<std::string> before = std::exchange(step.storage, {});
  for (const Traffic& traffic : usage.traffic) {
    const auto known = storage_.find(traffic.storage);
    if (traffic.streams_now == 0 || known == storage_.end() || known->second.id == kNoResource)
      continue;
    Brake& brake = touch(traffic.storage, now).streams.brake;
    brake.update(id,
                 {uncovered(step.job, step.uid, traffic.storage, traffic.streams_now), left, share},
                 now);
    if (enforces()) brake.confirm(id, pause.is_paused, now);
    step.storage.push_back(traffic.storage);
    std::erase(before, traffic.storage);
  }
  for (const std::string& name : before) touch(name, now).streams.brake.update(id, {}, now);
}

std::vector<ClientId> Steering::steps_of(std::uint32_t job) const {
  std::vector<ClientId> ids;
  for (auto at = steps_by_job_.lower_bound({job, 0}); at != steps_by_job_.end() && at->first == job;
       ++at) {
    ids.push_back(at->second);
  }
  return ids;
}

void Steering::forget_step(ClientId id, Time now) {
  const auto entry = steps_.extract(id);
  if (entry.empty()) return;
  steps_by_job_.erase({entry.mapped().job, id});
  for (const std::string& name : entry.mapped().storage) {
    touch(name, now).streams.brake.update(id, {}, now);
  }
}

void Steering::apply_brake(Storage& storage, Time now) {
  Brake& brake = storage.streams.brake;
  for (const Brake::Order& order : brake.decide(storage.streams.brake_limit(), now)) {
    const auto found = steps_.find(order.step);
    if (found == steps_.end()) continue;
    Step& step = found->second;
    step.would_pause_for += now - std::exchange(step.would_pause_since, std::nullopt).value_or(now);
    if (enforces() || order.length == Seconds(0)) {
      pending_.messages.emplace_back(order.step, Pause{order.length});
    } else {
      step.would_pause_since = now;
    }
  }
  storage.due = std::min(storage.due, brake.due());
}

}  // namespace iogate::service
