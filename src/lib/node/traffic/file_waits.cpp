#include "node/traffic/file_waits.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <tuple>
#include <utility>

#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;

/// A thread that is seen waiting for data this often in a row is taken to look nothing up.
constexpr int kSteadyWaits = 5;

/// A call that copies waits for the file that is not local or, of two such, for each in turn.
std::optional<FileWait> wait_on_descriptors(const Process& process, const Thread& thread,
                                            PlaceFinder& places) {
  const Sleep& sleep = thread.sleep;
  const std::optional<Place> file = places.of_descriptor(process, sleep.fd);
  const std::optional<Place> target = places.of_descriptor(process, sleep.target_fd);
  const bool is_targets_turn = std::llround(thread.schedule.queued_seconds * 1e6) % 2 == 0;
  if (target && (!file || (file->is_local == target->is_local ? is_targets_turn : file->is_local)))
    return FileWait{*target, kOut, file, sleep.size};
  if (!file) return std::nullopt;
  return FileWait{*file, sleep.kind == Kind::kWrite ? kOut : kIn, target, sleep.size};
}

/// The kernel does not tell which page. Its count of fetched bytes shows which kind of file system
/// is at work, and of those the process is likeliest to wait where it did before.
std::optional<FileWait> wait_for_page(const Process& process, const std::optional<FileWait>& latest,
                                      PlaceFinder& places) {
  const bool has_fetched = process.added().fetched > 0;
  const auto rank = [&](const auto& mapped) {
    const auto& [place, bytes] = mapped;
    const bool is_familiar = latest && latest->place.device == place.device && !place.is_local;
    const bool fits = has_fetched ? place.counts_fetches : is_familiar || !place.counts_fetches;
    return std::tuple(fits, is_familiar, bytes);
  };
  const std::map<Place, double>& mappings = places.of_mappings(process.pid);
  const auto best = std::ranges::max_element(mappings, {}, rank);
  if (best == mappings.end()) return std::nullopt;
  return FileWait{.place = best->first, .purpose = kIn, .is_for_page = true};
}

/// The descriptor has gone, so this takes the place where the process, or else the step, last
/// waited. A network file system sends what has been written to a file when that is closed.
std::optional<FileWait> wait_in_close(const Process& process, const Thread& thread,
                                      const std::optional<FileWait>& own,
                                      const std::optional<FileWait>& steps, PlaceFinder& places) {
  const bool has_stored = thread.counters.stored > 0;
  std::optional<Place> place;
  if (own && !own->place.is_local) {
    place = own->place;
  } else if (steps && (!own || has_stored)) {
    place = steps->place;
  } else if (has_stored) {
    place = places.of_only_network_mount(process.pid);
  }
  if (!place) return std::nullopt;
  return FileWait{*place, has_stored && place->counts_fetches ? kOut : kMetadata};
}

/// Asynchronous IO makes a thread wait only on a file that bypasses the cache.
std::optional<FileWait> wait_for_direct_file(const Process& process, PlaceFinder& places) {
  constexpr std::string_view kFlags = "flags:";
  constexpr int kMaxTries = 16;
  int tries = 0;
  for (auto file = process.files.rbegin(); file != process.files.rend(); ++file) {
    if (++tries > kMaxTries) break;
    const std::string info = read_proc(process.pid, fmt::format("fdinfo/{}", file->first));
    const std::size_t at = info.find(kFlags);
    if (at == std::string::npos ||
        (std::strtol(&info[at + kFlags.size()], nullptr, 8) & O_DIRECT) == 0)
      continue;
    if (const std::optional<Place> place = places.of_descriptor(process, file->first))
      return FileWait{*place, file->second.readable ? kIn : kOut};
  }
  return std::nullopt;
}

double metadata_in(const FileWait& wait) { return wait.purpose == kMetadata ? 1 : 0; }

/// A thread that reads or writes may also sleep at a pipe, briefly and very often. But each of its
/// calls makes only so many requests.
double most_requests(const FileWait& wait, const Thread& thread) {
  constexpr double kLeastRequest = 128 << 10;
  if (wait.size == 0) return std::numeric_limits<double>::infinity();
  // One that copies from storage to storage has both kinds of call.
  double calls = wait.purpose == kIn ? thread.added.reads : thread.added.writes;
  if (thread.added.stored > 0) calls = thread.added.reads + thread.added.writes;
  return (calls + 1) * std::ceil(wait.size / kLeastRequest) - 1;
}

/// The time since the previous sample in which a thread neither ran nor could have.
double time_asleep(const Thread& thread, const Tally& tally) {
  const Schedule& now = thread.schedule;
  const Schedule& then = thread.earlier_schedule;
  // Some kernels count a pause as time in the queue, and some do not.
  const double held = std::max(now.queued_seconds - then.queued_seconds, tally.paused.count());
  return (tally.length + tally.paused).count() - held -
         (now.running_seconds - then.running_seconds);
}

}  // namespace

std::optional<FileWait> FileWaits::wait_of(const Process& process, const Thread& thread,
                                           const History& history, PlaceFinder& places) const {
  const Counters added = process.added();
  std::optional<FileWait> wait;
  switch (thread.sleep.kind) {
    case Kind::kRead:
    case Kind::kWrite:
      wait = wait_on_descriptors(process, thread, places);
      break;
    case Kind::kMetadata:
      if (const std::optional<Place> place = places.of_call(process, thread))
        wait = FileWait{*place};
      break;
    case Kind::kPage:
      // The kernel's own locks hold up faults too, but then no page of a file arrives.
      if (!thread.has_run || added.fetched > 0 || process.mapped_bytes != history.mapped_bytes ||
          (history.latest && history.latest->is_for_page))
        wait = wait_for_page(process, history.latest, places);
      break;
    case Kind::kClose:
      wait = wait_in_close(process, thread, history.latest, latest_, places);
      break;
    case Kind::kAsyncOrIdle:
    case Kind::kAsync:
      if (thread.sleep.kind == Kind::kAsync || added.fetched + added.stored > 0)
        wait = wait_for_direct_file(process, places);
      break;
    default:
      break;
  }
  if (!wait || thread.state == 'D') return wait;
  if (wait->place.is_local || sleeps_at_pipe(process.pid, thread.id)) return std::nullopt;
  return wait;
}

/// Threads that live between two samples leave no count of their sleeps. Their waits are taken to
/// be as long as those of the new threads that are seen.
double FileWaits::requests_of_new(const Process& process, const Thread& thread, Seconds length) {
  constexpr double kKept = 0.98;
  // An age is known only to within this.
  constexpr double kHalfTick = 0.005;
  const Schedule& schedule = thread.schedule;
  const double age = age_of(process.pid, thread.id);
  if (age > length.count() + 2 * kHalfTick) return 0;
  young_seconds_ =
      kKept * young_seconds_ + age - schedule.running_seconds - schedule.queued_seconds;
  // The present wait is half over.
  young_sleeps_ = kKept * young_sleeps_ + std::max(schedule.sleeps - 0.5, 0.5);
  const double usual_wait = (std::max(young_seconds_, 0.0) + kHalfTick) / young_sleeps_;
  return std::max(schedule.sleeps, length.count() / usual_wait);
}

ProcessWaits FileWaits::sample(const Process& process, PlaceFinder& places, Tally& tally) {
  History& history = new_histories_[process.pid] = std::move(histories_[process.pid]);
  std::map<pid_t, ThreadHistory> earlier = std::exchange(history.threads, {});
  ProcessWaits waits;
  for (const Thread& thread : process.threads) {
    ThreadHistory& own = history.threads[thread.id] = std::move(earlier[thread.id]);
    const double sleeps = thread.schedule.sleeps - thread.earlier_schedule.sleeps;
    waits.sleeps += sleeps;
    if (!thread.is_new && (sleeps > 0 || own.is_asleep)) {
      own.seconds += time_asleep(thread, tally);
      own.sleeps += sleeps;
    }
    const std::optional<FileWait> before = own.wait;
    own.is_asleep = thread.sleep.kind != Kind::kNone;
    if (own.is_asleep && (thread.has_run || (!own.wait && thread.sleep.kind == Kind::kPage)))
      own.wait = wait_of(process, thread, history, places);
    if (own.is_asleep && own.wait) {
      waits.now.push_back(*own.wait);
      own.data_waits =
          own.wait->purpose == kMetadata ? 0 : std::min(own.data_waits + 1, kSteadyWaits);
      history.latest = own.wait;
      if (!own.wait->place.is_local) latest_ = own.wait;
      is_stalled_ = is_stalled_ || !thread.has_run;
      // It stands for the whole interval, and so makes up for threads that have ended in it.
      if (thread.is_new) {
        tally.add_wait(own.wait->place, metadata_in(*own.wait), tally.length.count(),
                       requests_of_new(process, thread, tally.length));
      }
    }
    if (own.has_been_seen_asleep || own.is_asleep)
      count_sleeps(thread, own.has_been_seen_asleep ? before : own.wait, own, waits, tally);
    own.has_been_seen_asleep = own.has_been_seen_asleep || own.is_asleep;
  }
  history.mapped_bytes = process.mapped_bytes;
  if (history.latest) waits.latest = history.latest->place;
  return waits;
}

/// The sightings at the two ends of the interval share its sleep. Sleeps on anything but storage
/// are mostly long and few, so where one end has storage, that gets all of the count.
void FileWaits::count_sleeps(const Thread& thread, const std::optional<FileWait>& before,
                             ThreadHistory& own, ProcessWaits& waits, Tally& tally) {
  const std::optional<FileWait>& now = own.wait;
  const double seconds = std::max(own.seconds, 0.0);
  own.seconds -= seconds;
  double sleeps = std::exchange(own.sleeps, 0);
  if (!now) sleeps = std::max(sleeps - 1, 0.0);
  if (before && now && own.data_waits == kSteadyWaits)
    sleeps = std::min(sleeps, most_requests(*now, thread));
  if (before && now) sleeps /= 2;
  if (before && before->is_for_page) waits.page_requests += sleeps;
  if (now && now->is_for_page) waits.page_requests += sleeps;
  if (before && now && before->place == now->place) {
    tally.add_wait(now->place, (metadata_in(*before) + metadata_in(*now)) / 2, seconds, 2 * sleeps);
    return;
  }
  if (before) tally.add_wait(before->place, metadata_in(*before), seconds / 2, sleeps);
  if (now) tally.add_wait(now->place, metadata_in(*now), seconds / 2, sleeps);
}

void FileWaits::end_sample() {
  histories_ = std::exchange(new_histories_, {});
  was_stalled_ = std::exchange(is_stalled_, false);
}

}  // namespace iogate::node
