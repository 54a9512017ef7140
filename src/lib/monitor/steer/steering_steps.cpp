// From the reports of steps to the brakes, and from the brakes' orders back to the steps.

#include <algorithm>

#include "common/service/pause_limits.hpp"
#include "monitor/steer/steering.hpp"

namespace iogate::service {
namespace {

/// A step may miss a report before its job is no longer asked about.
constexpr int kIntervalsOfConcern = 3;

}  // namespace

double Steering::uncovered(JobId job, uid_t uid, const std::string& storage, double streams) const {
  // Nodes give the default SE the traffic that no Mount or Hosts names, whichever slot it is under.
  const ResourceId id = storage_.at(storage).id;
  const bool is_guess = id != kNoResource && config().resources[id].traffic.empty();
  return std::max(streams - log_.covered(job, uid, is_guess ? "" : storage), 0.0);
}

void Steering::report(ClientId id, StepUsage usage, Time now) {
  table_.add(usage, now);
  const auto known = steps_.find(id);
  if (usage.last || (known != steps_.end() && known->second.job != usage.job)) {
    if (usage.last && usage.step == kBatchStep) log_.forget(usage.job);
    return forget_step(id, now);
  }
  if (known != steps_.end()) count(id, -1);
  Step& step = steps_[id] = {usage.job, usage.can_be_paused};
  for (const Traffic& traffic : usage.traffic) {
    const auto storage = storage_.find(traffic.storage);
    if (traffic.streams_now > 0 && storage != storage_.end() && storage->second.id != kNoResource)
      step.streams.emplace_back(traffic.storage, traffic.streams_now);
  }
  jobs_[usage.job].uid = usage.uid;
  count(id, 1);
  review(usage.job, now);
}

void Steering::count(ClientId id, int sign) {
  const Step& step = steps_.at(id);
  Job& job = jobs_.at(step.job);
  job.steps += sign;
  if (sign > 0 && step.can_be_paused) job.pausable_steps.insert(id);
  if (sign < 0) job.pausable_steps.erase(id);
  for (const auto& [storage, streams] : step.streams) {
    Job::Streams& sum = job.streams[storage];
    (step.can_be_paused ? sum.pausable : sum.exempt) += sign * streams;
    // Sums of fractions do not return to exactly 0.
    if ((sum.steps += sign) == 0) sum = {};
  }
}

void Steering::forget_step(ClientId id, Time now) {
  const auto found = steps_.find(id);
  if (found == steps_.end()) return;
  const JobId job = found->second.job;
  count(id, -1);
  steps_.erase(found);
  review(job, now);
}

const PartyLimit* Steering::limit_on(const JobKey& key, const std::string& storage) const {
  const Allowance* allowance = accounts_.allowance(key);
  const PartyLimit* lowest = nullptr;
  for (const PartyLimit& limit : storage_.at(storage).streams.party_limits()) {
    if (limit.covers(key.uid, allowance != nullptr ? allowance->account : 0) &&
        (lowest == nullptr || limit.slots < lowest->slots)) {
      lowest = &limit;
    }
  }
  return lowest;
}

Brake::Use Steering::use_of(JobId id, const Job& job, const std::string& storage) const {
  const Job::Streams& sum = job.streams.at(storage);
  const double all = std::max(sum.pausable + sum.exempt, 0.0);
  const double streams = uncovered(id, job.uid, storage, all);
  // A transfer has had its turn, unless it uses far more streams than it has asked for.
  const bool is_transfer = streams < all - streams + kMovingStreams;
  Brake::Use use{.party = {0, job.uid}, .steps = static_cast<int>(job.pausable_steps.size())};
  if (!is_transfer && sum.pausable >= kMovingStreams)
    use.pausable = std::min(sum.pausable, streams);
  use.exempt = streams - use.pausable;

  if (const PartyLimit* limit = limit_on({id, job.uid}, storage)) {
    use.most = limit->slots;
    // The users of a limited account are one party, under a number from the end of all uids.
    const auto index = limit - storage_.at(storage).streams.party_limits().data();
    if (!limit->uid) use.party.uid = std::numeric_limits<uid_t>::max() - static_cast<uid_t>(index);
  }

  const ResourceId storage_id = storage_.at(storage).id;
  if (storage_id == kNoResource || config().resources[storage_id].shares.empty()) return use;
  const std::vector<VoConfig>& vos = config().vos;
  const Allowance* allowance = accounts_.allowance({id, job.uid});
  const auto named =
      std::ranges::find(vos, allowance != nullptr ? allowance->vo : "", &VoConfig::name);
  const auto vo = static_cast<VoId>(named != vos.end() ? named - vos.begin() : 0);
  use.party.vo = config().resources[storage_id].share_holder(vo);
  use.share = config().resources[storage_id].share_of(vo);
  return use;
}

void Steering::review(JobId id, Time now) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  const JobKey key{id, job.uid};
  std::vector<std::pair<std::string, Brake::Use>> uses;
  // Two brakes would each waste the other's turns, so only that of its heaviest use has a say.
  std::string heaviest;
  double most = 0;
  for (const auto& [storage, sum] : job.streams) {
    const Brake::Use& use = uses.emplace_back(storage, use_of(id, job, storage)).second;
    if (!storage_.at(storage).streams.is_engaged() || use.pausable + use.exempt == 0) continue;
    accounts_.note_concern(key, now + kIntervalsOfConcern * report_interval(config()), now);
    if (use.pausable > std::exchange(most, std::max(most, use.pausable))) heaviest = storage;
  }
  if (!accounts_.may_pause(key, now)) heaviest.clear();
  if (std::exchange(job.braked_by, heaviest) != heaviest) set_paused(id, false, now);
  for (auto& [storage, use] : uses) {
    if (storage != heaviest) use.exempt += std::exchange(use.pausable, 0);
    touch(storage, now).streams.brake.update(id, use, now);
  }
  std::erase_if(job.streams, [](const auto& entry) { return entry.second.steps == 0; });
  if (job.steps == 0) jobs_.erase(found);
}

void Steering::set_paused(JobId id, bool is_paused, Time now) {
  Job& job = jobs_.at(id);
  const bool was_real = job.paused_since && job.is_pause_real;
  (was_real ? job.paused_for : job.would_pause_for) += now - job.paused_since.value_or(now);
  job.paused_since = is_paused ? std::optional(now) : std::nullopt;
  job.is_pause_real = is_paused && enforces();
  if (job.is_pause_real == was_real) return;
  accounts_.set_paused({id, job.uid}, job.is_pause_real, now);
  for (const ClientId step : job.pausable_steps)
    pending_.messages.emplace_back(step, Pause{job.is_pause_real ? kLongestPause : Seconds(0)});
}

void Steering::apply_brake(const std::string& name, Time now) {
  Storage& storage = storage_.at(name);
  StorageStreams& streams = storage.streams;
  for (const Brake::Order& order :
       streams.brake.decide(streams.brake_limit(), streams.queue.wants(), now)) {
    const auto job = jobs_.find(order.job);
    if (job != jobs_.end() && job->second.braked_by == name)
      set_paused(order.job, order.pauses, now);
  }
  storage.due = std::min(storage.due, streams.brake.due());
}

void Steering::add_pauses(JobUsage& usage, Time now) const {
  const auto found = jobs_.find(usage.job);
  if (found == jobs_.end()) return;
  const Job& job = found->second;
  usage.paused.total = job.paused_for;
  usage.would_pause.total = job.would_pause_for;
  Pauses& current = enforces() ? usage.paused : usage.would_pause;
  current.total += now - job.paused_since.value_or(now);
  current.now = !job.braked_by.empty() && storage_.at(job.braked_by).streams.brake.slows(usage.job);
}

}  // namespace iogate::service
