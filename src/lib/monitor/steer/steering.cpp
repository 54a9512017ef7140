// The configuration, the clock and the time that jobs lose. Steps, transfers and lists have files
// of their own.

#include "monitor/steer/steering.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace iogate::service {
namespace {

/// How often the jobs that lose time are compared with what they may lose.
constexpr Seconds kCheckInterval{0.25};
/// The gate answers within this time, however short StaleAfter is.
constexpr Seconds kLeastTrust{5};
/// A holder that is looking for the service finds it within the first time. The crowd that comes
/// with it may take up to the second.
constexpr Seconds kReturnTime{1};
constexpr Seconds kLongestReturn{15};

bool counts_open_files(const MonitorConfig& monitor) {
  return std::ranges::any_of(monitor.sources, [&](const SourceConfig& source) {
    return source.kind == SourceKind::kDcache ||
           (source.kind == SourceKind::kXrootd &&
            (source.optimum.streams || monitor.optimum.streams));
  });
}

}  // namespace

Steering::Site::Site(std::shared_ptr<const Config> given, UnixNames unix_names)
    : config(std::move(given)), names(std::move(unix_names)) {}

void Steering::configure(std::shared_ptr<const Config> config, UnixNames names, Time now) {
  site_ = std::make_unique<Site>(std::move(config), std::move(names));
  const Config& current = *site_->config;
  table_.set_pace(report_pace(current));
  log_.set_interval(report_interval(current));
  accounts_.set_trust(std::max(current.stale_after, kLeastTrust));
  for (auto& [name, storage] : storage_) storage.id = kNoResource;
  for (std::size_t id = 0; id < current.resources.size(); ++id) {
    const ResourceConfig& resource = current.resources[id];
    if (resource.is_storage()) storage_[resource.name].id = static_cast<ResourceId>(id);
  }
  for (const auto& [id, holder] : holders_) {
    const Storage& storage = storage_.at(holder.storage);
    if (storage.streams.queue.holds(id)) charge_file(id, storage, now);
  }
  next_poll_ = Time::min();
}

void Steering::set_mode(Mode mode) {
  if (std::exchange(mode_, mode) != mode) next_poll_ = Time::min();
}

void Steering::await_holders(Time now) {
  opens_at_ = now + kReturnTime;
  opens_by_ = now + kLongestReturn;
}

void Steering::update(std::shared_ptr<const Inputs> inputs, Time now, WallTime wall) {
  inputs_ = std::move(inputs);
  has_inputs_ = true;
  refresh(now, wall);
}

void Steering::refresh(Time now, WallTime wall) {
  site_->inputs.apply(inputs_, site_->resources, wall);
  for (const auto& [name, known] : storage_) {
    StorageStreams::Conditions conditions{
        .limits = {}, .interval = report_interval(config()), .enforces = enforces()};
    if (known.id != kNoResource) {
      const ResourceConfig& resource = config().resources[known.id];
      conditions.limits = site_->resources[known.id].limits(now);
      conditions.reading_interval = resource.monitor.reading_interval(config().poll_interval);
      conditions.counts_paused = counts_open_files(resource.monitor);
      conditions.has_brake = resource.brake && mode() != Mode::kOff;
    }
    StorageStreams& streams = touch(name, now).streams;
    streams.set_conditions(conditions);
    if (streams.brake_is_due()) next_poll_ = Time::min();
  }
}

void Steering::poll(Time now) {
  next_poll_ = now + report_interval(config());
  table_.expire(now);
  log_.advance(now);
  site_->readers.expire(now);
  groups_.lose_patience(now, config().settings.max_wait);
  for (auto& [name, storage] : storage_) {
    storage.streams.poll(now);
    storage.streams.queue.lose_patience(now, config().settings.max_wait);
  }
  // A pause that began in another mode is ended, or made real.
  for (const auto& [id, job] : jobs_) {
    if (job.paused_since && job.is_pause_real != enforces()) set_paused(id, true, now);
  }
}

Steering::Storage& Steering::touch(const std::string& name, Time now) {
  Storage& storage = storage_.at(name);
  storage.streams.advance(now);
  touched_.insert(name);
  return storage;
}

void Steering::allow(const std::vector<Allowance>& allowances, Time now) {
  for (const JobKey& key : accounts_.take(allowances, now)) review(key.job, now);
}

void Steering::check_accounts(Time now) {
  next_check_ = now + kCheckInterval;
  const TimeAccounts::Events events = accounts_.check(now);
  for (const JobKey& key : events.noticed) tell_owner(key, now);
  for (const JobKey& key : events.exhausted) {
    end_waits(key, now);
    review(key.job, now);
  }
  unblock_all(now);
}

void Steering::tell_owner(const JobKey& key, Time now) {
  const bool has_limit = accounts_.allowance(key)->most < Allowance::kEndless;
  const std::string_view remedy =
      has_limit ? ". The job's time limit grows by the time that it loses" : "";
  const auto job = jobs_.find(key.job);
  const TransferGroups::Group* transfers = groups_.find({key, ""});
  if (job != jobs_.end() && job->second.uid == key.uid && !job->second.braked_by.empty() &&
      accounts_.lost(key, now).value_or(LostTime{}).paused > Seconds(0)) {
    const std::string& storage = job->second.braked_by;
    const PartyLimit* limit = limit_on(key, storage);
    const std::string cause =
        limit != nullptr
            ? fmt::format("on {}, {}", storage, describe(*limit))
            : storage + " is overloaded and this job's user has more than a fair share of it";
    // The oldest step is the batch script, if there is one.
    pending_.messages.emplace_back(
        *job->second.pausable_steps.begin(),
        Notice{fmt::format("{}, so the job runs in turns{}", cause, remedy)});
  } else if (transfers != nullptr && !transfers->waiting.empty() && has_limit) {
    const ClientId id = *transfers->waiting.begin();
    pending_.messages.emplace_back(id, Notice{fmt::format("waiting for a transfer slot; {}{}",
                                                          turn_of(id, now).reason, remedy)});
  }
}

Steering::Decisions Steering::decide(Time now, WallTime wall) {
  if (now >= next_poll_) {
    refresh(now, wall);
    poll(now);
  }
  if (now >= next_check_) check_accounts(now);
  for (auto at = timers_.begin(); at != timers_.end() && at->first <= now; ++at) {
    touch(at->second, now);
  }
  // A grant can end a pause on another SE.
  while (!touched_.empty()) {
    const std::string name = touched_.extract(touched_.begin()).value();
    Storage& storage = storage_.at(name);
    timers_.erase({std::exchange(storage.due, Time::max()), name});
    grant_slots(storage, now);
    apply_brake(name, now);
    if (storage.due != Time::max()) timers_.emplace(storage.due, name);
    std::vector<std::string>& engaged = braking_.storage;
    if (storage.streams.is_engaged() == (std::ranges::count(engaged, name) > 0)) continue;
    if (std::erase(engaged, name) == 0) engaged.push_back(name);
    pending_.braking = braking_;
  }
  return std::exchange(pending_, {});
}

Time Steering::due() const {
  const bool has_checks = !accounts_.empty() || !groups_.stuck().empty();
  return std::min({next_poll_, has_checks ? next_check_ : Time::max(),
                   timers_.empty() ? Time::max() : timers_.begin()->first});
}

}  // namespace iogate::service
