// A transfer's way from its request to its end.

#include <algorithm>

#include "common/util/error.hpp"
#include "monitor/steer/steering.hpp"
#include "monitor/steer/storage_finder.hpp"

namespace iogate::service {
namespace {

using State = TransferGroups::State;

/// While transfers that knew the service before keep coming back, more are on their way.
constexpr Seconds kReturnGap{2};
/// Each takes a look at every user.
constexpr int kDivisionsPerInterval = 5;

State state_of(Progress progress) {
  if (progress == Progress::kNotBegun) return State::kWaiting;
  return progress == Progress::kBusy ? State::kBusy : State::kBlocked;
}

}  // namespace

void Steering::transfer(ClientId id, const Identity& who, const Transfer& message, Time now) {
  if (!holders_.contains(id)) {
    const std::string problem = failure_of([&] { add_transfer(id, who, message, now); });
    if (!problem.empty()) {
      pending_.messages.emplace_back(id, Turn{true, problem});
      return;
    }
  }
  const bool has_begun = message.progress != Progress::kNotBegun;
  if (holders_.at(id).progress == Progress::kNotBegun && (has_begun || !enforces()))
    start_transfer(id, now);
  if (has_begun) set_progress(id, message.progress, now);
  pending_.messages.emplace_back(id, turn_of(id, now));
  unblock(holders_.at(id).group, now);
}

void Steering::add_transfer(ClientId id, const Identity& who, const Transfer& message, Time now) {
  TransferQueue::Request request{
      .party = {0, who.uid}, .streams = message.streams, .account = account_key(message.account)};
  if (!message.file_path.empty())
    request.file = file_key(site_->classifier.place({message.file_host, message.file_path}).name);
  const ResourceConfig& resource =
      config().resources[storage_for(message, config(), site_->classifier, map_)];
  if (!resource.shares.empty()) {
    const VoId vo =
        site_->classifier.vo_of({.account = message.account, .group = site_->names.group(who.gid)});
    request.party.vo = resource.share_holder(vo);
    request.share = resource.share_of(vo);
  }
  const JobKey owner{message.job.value_or(0), who.uid};
  const Holder& holder =
      holders_[id] = {{owner, owner.job != 0 ? "" : message.group}, resource.name};
  touch(holder.storage, now).streams.queue.add(id, request, now);
  log_transfer(holder, 0, request.streams, now);
  if (message.unseen_wait) {
    opens_at_ = std::max(opens_at_, std::min(now + kReturnGap, opens_by_));
    if (owner.job != 0 && enforces()) accounts_.add_unseen_wait(owner, *message.unseen_wait, now);
  }
  set_progress(id, Progress::kNotBegun, now);
}

void Steering::set_progress(ClientId id, std::optional<Progress> progress, Time now) {
  Holder& holder = holders_.at(id);
  const std::optional<Progress> before = std::exchange(holder.progress, progress);
  if (before == progress) return;
  const auto change = [&](Progress of) {
    return (progress == of ? 1 : 0) - (before == of ? 1 : 0);
  };
  StorageStreams& streams = touch(holder.storage, now).streams;
  streams.blocked_slots += change(Progress::kBlocked) * streams.queue.request(id).streams;
  if (change(Progress::kIdle) != 0) streams.queue.set_idle(id, progress == Progress::kIdle, now);
  if (holder.group.owner.job != 0 && change(Progress::kNotBegun) != 0)
    accounts_.wait(holder.group.owner, change(Progress::kNotBegun), now);
  groups_.change(holder.group, id, before ? std::optional(state_of(*before)) : std::nullopt,
                 progress ? std::optional(state_of(*progress)) : std::nullopt, now);
}

void Steering::log_transfer(const Holder& holder, int held, int awaited, Time now) {
  const JobKey& owner = holder.group.owner;
  if (owner.job != 0) log_.change({owner.job, owner.uid, holder.storage}, held, awaited, now);
}

void Steering::grant(ClientId id, std::string excuse, Time now) {
  start_transfer(id, now);
  pending_.messages.emplace_back(id, Turn{true, std::move(excuse)});
}

void Steering::start_transfer(ClientId id, Time now) {
  Holder& holder = holders_.at(id);
  holder.started_at = now;
  Storage& storage = touch(holder.storage, now);
  storage.streams.queue.start(id, now);
  storage.streams.note_start();
  set_progress(id, Progress::kBusy, now);
  charge_file(id, storage, now);
  const int streams = storage.streams.queue.request(id).streams;
  log_transfer(holder, streams, -streams, now);
  review(holder.group.owner.job, now);
}

void Steering::charge_file(ClientId id, const Storage& storage, Time now) {
  const std::optional<FileKey> file = storage.streams.queue.request(id).file;
  if (!file || storage.id == kNoResource) return;
  site_->readers.start(storage.id, *file, site_->resources[storage.id].limits(now), now);
}

bool Steering::may_read(ResourceId storage, FileKey file, Time now, Time& retry_at) const {
  return site_->readers.has_room(storage, file, site_->resources[storage].limits(now), now,
                                 retry_at);
}

Turn Steering::turn_of(ClientId id, Time now) const {
  const std::string& name = holders_.at(id).storage;
  const Storage& storage = storage_.at(name);
  const TransferQueue& queue = storage.streams.queue;
  if (queue.holds(id)) return {true};
  const std::optional<FileKey> file = queue.request(id).file;
  Time retry_at = Time::max();
  if (file && storage.id != kNoResource && !may_read(storage.id, *file, now, retry_at))
    return {false, name + ": other transfers read the same file"};
  if (const PartyLimit* limit = queue.limit_against(id))
    return {false, name + ": " + describe(*limit)};
  const std::string obstacle = storage.streams.obstacle();
  return {false, fmt::format("{}: {}", name, obstacle.empty() ? "others go first" : obstacle)};
}

void Steering::grant_slots(Storage& storage, Time now) {
  TransferQueue& queue = storage.streams.queue;
  if (queue.awaited() == 0) return;
  const bool is_limited = enforces() && storage.id != kNoResource;
  if (is_limited && now < opens_at()) {
    storage.due = std::min(storage.due, opens_at());
    return;
  }
  const int limit = is_limited ? storage.streams.transfer_limit() : std::numeric_limits<int>::max();
  const auto is_free = [&](FileKey file) {
    return !is_limited || may_read(storage.id, file, now, storage.due);
  };
  while (const std::optional<ClientId> id = queue.next(limit, is_free, now)) grant(*id, "", now);
  if (!is_limited || queue.awaited() == 0 || !config().resources[storage.id].user_shares) return;
  // Most transfers are short, so a slot is soon free without passing the limit.
  const Seconds patience = report_interval(config());
  if (now >= storage.next_division && !storage.streams.has_outside_overload()) {
    storage.next_division = now + patience / kDivisionsPerInterval;
    for (const ClientId id : queue.light_waiters(limit, is_free, now - patience)) {
      const std::optional<FileKey> file = queue.request(id).file;
      if (queue.limit_against(id) == nullptr && (!file || is_free(*file))) grant(id, "", now);
    }
  }
  if (storage.next_division > now) storage.due = std::min(storage.due, storage.next_division);
}

void Steering::unblock(const TransferGroups::Key& key, Time now) {
  if (!groups_.stuck().contains(key) || now < opens_at()) return;
  const TransferGroups::Group& group = *groups_.find(key);
  std::set<std::string_view> held;
  for (const ClientId id : group.running) held.insert(holders_.at(id).storage);
  // It takes the place of one of its job's that is blocked. On another SE it has no such claim, and
  // waits for the next free slot for as long as the holders there make progress.
  const auto may_begin = [&](ClientId id) {
    const std::string& name = holders_.at(id).storage;
    const StorageStreams& streams = storage_.at(name).streams;
    const int limit = streams.transfer_limit();
    return limit > 0 && (held.contains(name) || streams.queue.held() < limit ||
                         streams.queue.held() == streams.blocked_slots);
  };
  const auto first = std::ranges::find_if(group.waiting, may_begin);
  if (first != group.waiting.end()) grant(*first, "", now);
}

void Steering::unblock_all(Time now) {
  for (const TransferGroups::Key& key : std::set(groups_.stuck())) unblock(key, now);
}

void Steering::end_waits(const JobKey& key, Time now) {
  const TransferGroups::Group* group = groups_.find({key, ""});
  if (group == nullptr) return;
  for (const ClientId id : std::set(group->waiting)) {
    grant(id,
          fmt::format("the job's time limit cannot grow any more ({})", turn_of(id, now).reason),
          now);
  }
}

void Steering::forget_transfer(ClientId id, Time now) {
  const auto found = holders_.find(id);
  if (found == holders_.end()) return;
  set_progress(id, std::nullopt, now);
  const Holder holder = holders_.extract(found).mapped();
  Storage& storage = touch(holder.storage, now);
  TransferQueue& queue = storage.streams.queue;
  const int streams = queue.request(id).streams;
  const int held = queue.holds(id) ? streams : 0;
  log_transfer(holder, -held, held - streams, now);
  if (const std::optional<FileKey> file = queue.request(id).file; file && held > 0)
    site_->readers.finish(storage.id, *file, now - holder.started_at, now);
  queue.remove(id);
  if (held > 0) unblock_all(now);
}

void Steering::leave(ClientId id, Time now) {
  forget_step(id, now);
  forget_transfer(id, now);
}

}  // namespace iogate::service
