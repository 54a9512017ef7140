#include "node/traffic/meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::node {
namespace {

using service::Traffic;

constexpr Seconds kShortestInterval{0.0001};
/// The stretch over which Traffic::streams_now is taken, where samples are closer than that.
constexpr Seconds kShortStretch{0.1};
/// Fewer streams than this are none.
constexpr double kFewestStreams = 0.005;
/// It bounds the memory of a step whose job service is away.
constexpr std::size_t kMaxUnsettled = 256;
/// The most that one request for read-ahead or write-back is taken to carry.
constexpr double kRequestBytes = 1 << 20;

void add_to(Traffic& sum, const Traffic& part) {
  for (double Traffic::*figure :
       {&Traffic::read_bytes, &Traffic::written_bytes, &Traffic::stream_seconds,
        &Traffic::wait_seconds, &Traffic::requests, &Traffic::metadata_requests,
        &Traffic::metadata_seconds}) {
    sum.*figure += part.*figure;
  }
}

/// Read-ahead and write-back keep the storage busy while no thread waits. Each thread that moves
/// data is still one stream at most.
void count_background(const std::vector<Process>& processes, Tally& tally) {
  double movers = 0;
  for (const Process& process : processes) {
    for (const Thread& thread : process.threads)
      movers += thread.added.fetched + thread.added.stored >= traffic::kBulkBytes ? 1 : 0;
  }
  for (const auto& [place, done] : tally.by_place) {
    if (!place.counts_fetches) continue;
    const double bytes = done.read_bytes + done.written_bytes;
    const double busy =
        std::min(bytes / traffic::kStreamRate, std::max(movers, 1.0) * tally.length.count());
    const double waited = done.stream_seconds - done.metadata_seconds;
    const double awaited = done.requests - done.metadata_requests;
    tally.add_wait(place, 0, std::max(busy - waited, 0.0),
                   std::max(bytes / kRequestBytes - awaited, 0.0));
  }
}

}  // namespace

Meter::Meter(Time began, const Counters& before, Peers peers)
    : began_(began), sockets_(peers), ended_(before) {}

std::vector<std::string> Meter::use(std::vector<service::NodeSettings::Storage> storage) {
  unnamed_use_.clear();
  unnamed_mounts_.clear();
  places_.begin(nullptr);
  for (service::NodeSettings::Storage& one : storage) {
    for (std::string& mount : one.traffic.mounts) mount = places_.real_path(mount);
  }
  map_.emplace(storage);
  settle();
  return map_->unresolved();
}

void Meter::sample(const std::vector<pid_t>& roots, Seconds paused) {
  latest_ = take_sample(roots, steady_now(), paused);
  add(latest_);
}

void Meter::skip_suspended() {
  skip_paused();
  for (auto& [storage, total] : by_storage_) total.streams_now = 0;
}

void Meter::finish(Time ended) {
  Tally tally = take_sample({}, std::max(ended, sampled_), Seconds(0));
  // Nothing is left to look at, so the waits of the sample before stand for this one. A long gap
  // is one in which the step was paused.
  const double share = std::min(tally.length / std::max(latest_.length, kShortestInterval), 2.0);
  for (const auto& [place, earlier] : latest_.by_place) {
    Traffic& last = tally.by_place[place];
    for (double Traffic::*figure :
         {&Traffic::stream_seconds, &Traffic::wait_seconds, &Traffic::requests,
          &Traffic::metadata_requests, &Traffic::metadata_seconds}) {
      last.*figure = std::max(last.*figure, share * earlier.*figure);
    }
  }
  for (const auto& [place, bytes] : latest_.mapped_bytes)
    tally.add_bytes(place, kIn, share * bytes);
  add(tally);
}

Tally Meter::take_sample(const std::vector<pid_t>& roots, Time end, Seconds paused) {
  const Seconds passed = end - std::exchange(sampled_, end);
  Tally tally{.end = end, .length = std::max(passed - paused, kShortestInterval), .paused = paused};
  wall_ = std::max(wall_, end - began_);
  // A task that is waited for meanwhile is missed once, and never counted twice.
  const Counters children = children_.read();
  const std::vector<Process>& processes = tree_.read(roots);
  const traffic::StorageMap* map = map_ ? &*map_ : nullptr;
  places_.begin(map);
  for (const Process& process : processes)
    bytes_.sample(process, waits_.sample(process, places_, tally), places_, tally);
  waits_.end_sample();
  bytes_.end_sample();
  sockets_.sample(processes, map, tally);
  const EndedProcesses::Use unseen = ended_.sample(processes, children, tally.shares);
  cpu_seconds_ += unseen.cpu_seconds;
  for (const Moved& moved : unseen.moved)
    tally.add_bytes(moved.place.settled(map), moved.way, moved.bytes);
  count_background(processes, tally);
  return tally;
}

void Meter::add(const Tally& tally) {
  for (const auto& [place, done] : tally.by_place) {
    const bool may_be_storage = place.owner ? place.owner->is_storage() : !place.is_local;
    if (may_be_storage) last_active_ = tally.end;
    auto entry = unsettled_.find(place);
    if (entry == unsettled_.end() && !map_ && unsettled_.size() >= kMaxUnsettled) {
      entry = std::ranges::find(unsettled_, place.device,
                                [](const auto& other) { return other.first.device; });
    }
    add_to(entry != unsettled_.end() ? entry->second : unsettled_[place], done);
  }
  unsettled_time_ += tally.length;
  settle();
}

void Meter::note_unnamed(const Place& place, const Traffic& done) {
  constexpr double kNotableStreamSeconds = 1;
  constexpr double kNotableBytes = 100e6;
  if (place.is_local || place.device.empty() ||
      unnamed_mounts_.size() == service::kMaxUnnamedMounts)
    return;
  double& use = unnamed_use_[place.device];
  if (use >= 1) return;
  use += done.stream_seconds / kNotableStreamSeconds +
         (done.read_bytes + done.written_bytes) / kNotableBytes;
  if (use < 1) return;
  if (std::string point = places_.network_mount_of(place.device); !point.empty())
    unnamed_mounts_.push_back(std::move(point));
}

void Meter::settle() {
  if (!map_ || unsettled_time_ == Seconds(0)) return;
  std::map<std::string, Traffic> added;
  for (const auto& [place, done] : std::exchange(unsettled_, {})) {
    const traffic::Owner owner = place.settled(&*map_).owner.value();
    if (owner.storage.empty()) note_unnamed(place, done);
    // Other network traffic shows its bytes, for an admin who looks for a missing Mount or Hosts.
    if (owner.is_storage()) {
      add_to(added[owner.storage], done);
    } else if (place.is_remote) {
      add_to(added[""],
             {.storage = "", .read_bytes = done.read_bytes, .written_bytes = done.written_bytes});
    }
  }
  const Seconds length = std::exchange(unsettled_time_, Seconds(0));
  const double kept = std::exp(-length / kShortStretch);
  for (auto& [storage, total] : by_storage_) total.streams_now *= kept;
  for (auto& [storage, done] : added) {
    done.wait_seconds = std::min(done.wait_seconds, length.count());
    Traffic& total = by_storage_[storage];
    add_to(total, done);
    total.streams_now += (1 - kept) * done.stream_seconds / length.count();
  }
}

std::vector<Traffic> Meter::traffic() const {
  std::vector<Traffic> totals;
  for (const auto& [storage, total] : by_storage_) {
    totals.push_back(total);
    totals.back().storage = storage;
    if (total.streams_now < kFewestStreams) totals.back().streams_now = 0;
  }
  return totals;
}

std::vector<pid_t> Meter::processes() const {
  std::vector<pid_t> pids;
  for (const Process& process : tree_.latest()) pids.push_back(process.pid);
  return pids;
}

}  // namespace iogate::node
