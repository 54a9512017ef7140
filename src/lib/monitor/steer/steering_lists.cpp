// What Steering tells top, the gate and the metrics.

#include <algorithm>

#include "monitor/steer/steering.hpp"

namespace iogate::service {
namespace {

/// Finds or adds the job with that id and owner. `measured` is how many at the front are in order
/// of id; the others have been added in the order in which they are asked for.
template <typename Job, typename Id>
Job& entry_for(std::vector<Job>& jobs, std::size_t measured, const TransferLog::Key& key, Id id) {
  const auto end = jobs.begin() + static_cast<std::ptrdiff_t>(measured);
  const auto found = std::ranges::lower_bound(jobs.begin(), end, key.job, {}, id);
  if (found != end && (*found).*id == key.job) return *found;
  if (jobs.size() == measured || jobs.back().*id != key.job || jobs.back().uid != key.uid) {
    jobs.emplace_back().*id = key.job;
    jobs.back().uid = key.uid;
  }
  return jobs.back();
}

/// Finds or adds the item whose `key` is `value`.
template <typename Item, typename Key>
Item& item_for(std::vector<Item>& items, Key Item::*key, const Key& value) {
  const auto found = std::ranges::find(items, value, key);
  return found != items.end() ? *found : items.emplace_back(Item{value});
}

}  // namespace

bool Steering::is_credible(const TransferLog::Key& key) const {
  return table_.owner(key.job).value_or(key.uid) == key.uid && !table_.has_ended(key.job);
}

std::vector<JobUsage> Steering::jobs(Time now) const {
  std::vector<JobUsage> all = table_.jobs(now);
  for (JobUsage& job : all) add_pauses(job, now);
  const std::size_t measured = all.size();
  for (const auto& [key, entry] : log_.entries()) {
    if (!entry.is_active() || !is_credible(key)) continue;
    Rates& rates =
        item_for(entry_for(all, measured, key, &JobUsage::job).rates, &Rates::storage, key.storage);
    rates.slots_held = entry.held.value();
    rates.slots_awaited = entry.awaited;
  }
  return all;
}

LiveJobs Steering::live_jobs(Time now, WallTime wall) const {
  LiveJobs live{wall, {}, {}};
  for (const ResourceConfig& resource : config().resources) live.resources.push_back(resource.name);
  for (const JobUsage& usage : table_.jobs(now)) {
    if (usage.has_ended) continue;
    LiveJobs::Job& job = live.jobs.emplace_back(LiveJobs::Job{usage.job, usage.measured});
    job.uid = usage.uid;
    const auto steps = jobs_.find(usage.job);
    if (steps != jobs_.end()) job.paused = steps->second.paused_at(now);
    job.can_be_paused = steps != jobs_.end() &&
                        std::ssize(steps->second.pausable_steps) == steps->second.steps &&
                        accounts_.may_wait({usage.job, usage.uid}, now);
    for (const Rates& rates : usage.rates) {
      const auto storage = storage_.find(rates.storage);
      if (storage == storage_.end() || storage->second.id == kNoResource) continue;
      const std::optional<ResourceId> metadata_at =
          config().resources[storage->second.id].metadata_at;
      const double apart = metadata_at ? std::min(rates.metadata_streams, rates.streams) : 0;
      double wanted = rates.streams;
      // A job that runs in turns has its streams open for only a part of the time, but would use
      // them all.
      if (steps != jobs_.end() && storage->second.streams.brake.slows(usage.job)) {
        const auto open = steps->second.streams.find(rates.storage);
        if (open != steps->second.streams.end())
          wanted = std::max(wanted, open->second.pausable + open->second.exempt);
      }
      const double streams = uncovered(usage.job, usage.uid, rates.storage, wanted - apart);
      if (streams > 0) job.uses.push_back({storage->second.id, streams});
      if (apart > 0) job.uses.push_back({*metadata_at, apart});
    }
  }
  const std::size_t measured = live.jobs.size();
  for (const auto& [key, entry] : log_.entries()) {
    const ResourceId id = storage_.at(key.storage).id;
    if (id == kNoResource || !is_credible(key)) continue;
    LiveJobs::Use& use = item_for(entry_for(live.jobs, measured, key, &LiveJobs::Job::id).uses,
                                  &LiveJobs::Use::resource, id);
    const Seconds uncounted = std::max(now - entry.counted_until, Seconds(0));
    use.slots = storage_.at(key.storage).streams.charged_slots(entry.held.value(), entry.awaited);
    use.slot_seconds =
        entry.slot_seconds + (entry.held.value() + entry.awaited) * uncounted.count();
  }
  return live;
}

std::vector<StorageStreams::Figures> Steering::figures() const {
  std::vector<StorageStreams::Figures> all;
  for (const auto& [name, storage] : storage_) {
    if (storage.id != kNoResource) all.emplace_back(storage.streams.figures()).name = name;
  }
  return all;
}

StreamRoom Steering::stream_room() const {
  StreamRoom room;
  for (const auto& [name, storage] : storage_) {
    if (storage.id == kNoResource) continue;
    room.storage.push_back({name, enforces() ? storage.streams.obstacle() : ""});
  }
  return room;
}

}  // namespace iogate::service
