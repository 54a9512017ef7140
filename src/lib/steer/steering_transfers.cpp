// A transfer's way from its request to its end.

#include <algorithm>

#include "steer/steering.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace iogate::service {
namespace {

/// Less than this in a minute is a program's own housekeeping.
constexpr double kMovement = 256 << 10;

/// Throws Error if there is none.
ResourceId storage_for(const Config& config, const Transfer& message,
                       std::optional<ResourceId> of_file) {
  if (!message.storage.empty()) {
    if (const std::optional<ResourceId> id = config.find_storage(message.storage)) return *id;
    throw Error("no SE is named '{}'", printable(message.storage));
  }
  for (const std::optional<ResourceId> id :
       {of_file, config.find_storage(message.job_storage), config.default_storage}) {
    if (id) return *id;
  }
  throw Error("the job has no SE and none is the default; give --storage");
}

Demand demand_for(ResourceId storage, FileKey file) {
  return {.claims = {}, .files = {{file, storage}}, .storage = storage};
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
  Holder& holder = holders_.at(id);
  Storage& storage = storage_.at(holder.storage);
  if (!storage.streams.queue.holds(id)) {
    if (message.is_running || !enforces()) start_transfer(id, now);
  } else if (message.bytes - holder.bytes >= kMovement) {
    holder.bytes = message.bytes;
    storage.streams.advance(now);
    storage.streams.queue.note_movement(id, now);
  }
  pending_.messages.emplace_back(id, turn_of(id, now));
}

void Steering::add_transfer(ClientId id, const Identity& who, const Transfer& message, Time now) {
  TransferQueue::Request request{.uid = who.uid, .streams = message.streams};
  PlacedFile placed;
  if (!message.file_path.empty()) {
    placed = site_->classifier.place({message.file_host, message.file_path});
    request.file = file_key(placed.name);
  }
  const ResourceConfig& resource =
      config().resources[storage_for(config(), message, placed.storage)];
  if (!resource.shares.empty()) {
    const VoId vo =
        site_->classifier.vo_of({.account = message.account, .group = site_->names.group(who.gid)});
    request.vo = resource.share_holder(vo);
    request.share = resource.share_of(vo);
  }
  const Holder& holder = holders_[id] = {message.job, who.uid, resource.name, message.bytes};
  touch(holder.storage, now).streams.queue.add(id, request, now);
  log_transfer(holder, 0, request.streams, now);
}

void Steering::log_transfer(const Holder& holder, int held, int awaited, Time now) {
  if (holder.job) log_.change({*holder.job, holder.uid, holder.storage}, held, awaited, now);
}

void Steering::start_transfer(ClientId id, Time now) {
  Holder& holder = holders_.at(id);
  holder.started_at = now;
  Storage& storage = touch(holder.storage, now);
  storage.streams.queue.start(id, now);
  storage.streams.note_start();
  charge_file(id, storage, now);
  const int streams = storage.streams.queue.request(id).streams;
  log_transfer(holder, streams, -streams, now);
  if (!holder.job) return;
  for (const ClientId step_id : steps_of(*holder.job)) {
    const Step& step = steps_.at(step_id);
    if (step.uid != holder.uid) continue;
    for (const std::string& name : step.storage)
      touch(name, now).streams.brake.exempt(step_id, now);
  }
}

void Steering::charge_file(ClientId id, const Storage& storage, Time now) {
  const std::optional<FileKey> file = storage.streams.queue.request(id).file;
  if (!file || storage.id == kNoResource) return;
  site_->gate.restore(id, demand_for(storage.id, *file), now);
  site_->readers.start(FilePacer::id_of(*file, storage.id));
}

bool Steering::may_read(ResourceId storage, FileKey file, Time now, Time* retry_at) const {
  Judge judge = site_->gate.judge(now);
  judge.retry_at = retry_at;
  const bool is_evenly_paced =
      !config().settings.same_file && config().resources[storage].same_file == SameFile::kPace;
  const double rate = judge.limits(storage).file_rate;
  return (!is_evenly_paced || site_->readers.has_room(FilePacer::id_of(file, storage), rate)) &&
         judge.decide({demand_for(storage, file)}, storage).admitted();
}

Turn Steering::turn_of(ClientId id, Time now) const {
  const std::string& name = holders_.at(id).storage;
  const Storage& storage = storage_.at(name);
  const TransferQueue& queue = storage.streams.queue;
  if (queue.holds(id)) return {true};
  const std::optional<FileKey> file = queue.request(id).file;
  if (file && storage.id != kNoResource && !may_read(storage.id, *file, now))
    return {false, name + ": other transfers read the same file"};
  const std::string obstacle = storage.streams.obstacle();
  return {false, fmt::format("{}: {}", name, obstacle.empty() ? "others go first" : obstacle)};
}

void Steering::grant_slots(Storage& storage, Time now) {
  TransferQueue& queue = storage.streams.queue;
  if (queue.awaited() == 0) return;
  if (now < open_at_) {
    storage.due = open_at_;
    return;
  }
  const bool is_limited = enforces() && storage.id != kNoResource;
  const int limit = is_limited ? storage.streams.transfer_limit() : std::numeric_limits<int>::max();
  const auto is_free = [&](FileKey file) {
    return !is_limited || may_read(storage.id, file, now, &storage.due);
  };
  while (const std::optional<ClientId> id = queue.next(limit, is_free)) {
    start_transfer(*id, now);
    pending_.messages.emplace_back(*id, Turn{true});
  }
}

void Steering::leave(ClientId id, Time now) {
  forget_step(id, now);
  const auto entry = holders_.extract(id);
  if (entry.empty()) return;
  const Holder& holder = entry.mapped();
  Storage& storage = touch(holder.storage, now);
  TransferQueue& queue = storage.streams.queue;
  const int streams = queue.request(id).streams;
  const int held = queue.holds(id) ? streams : 0;
  log_transfer(holder, -held, held - streams, now);
  if (const std::optional<FileKey> file = queue.request(id).file; file && held > 0)
    site_->readers.finish(FilePacer::id_of(*file, storage.id), now - holder.started_at, now);
  queue.remove(id);
  // The command's status is not known here. If a file's leader has failed, its followers go anyway.
  site_->gate.finish(id, Outcome::kSucceeded, now);
}

}  // namespace iogate::service
