#include "plugin/spank/file_meter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;

/// A sighting stands for this many samples. Fast storage is caught waiting at few of them.
constexpr int kSightingSamples = 8;
/// Beyond this many, the positions of files that were not read in this sample are forgotten.
constexpr std::size_t kMaxPositions = 4096;

double sum_of(const std::map<Place, double>& amounts) {
  return std::accumulate(amounts.begin(), amounts.end(), 0.0,
                         [](double sum, const auto& entry) { return sum + entry.second; });
}

/// The threads that can have made the process's traffic. Each is at most one stream.
double moving_threads(const Process& process) {
  const auto moves = [](const Thread& thread) {
    const Counters& added = thread.added;
    return added.read + added.written + added.fetched + added.stored >= traffic::kBulkBytes;
  };
  return static_cast<double>(std::count_if(process.threads.begin(), process.threads.end(), moves));
}

}  // namespace

void FileMeter::Sighting::grow_older() {
  if (place && ++age > kSightingSamples) place.reset();
}

void FileMeter::sample(const traffic::Interval& interval, const std::vector<Process>& processes,
                       const Counters& unseen, const traffic::StorageMap& map, Tally& tally) {
  places_.begin(map);
  for (Sighting& sighting : latest_) sighting.grow_older();
  const std::array<Sighting, 2> earlier = latest_;
  std::map<pid_t, History> histories;
  for (const Process& process : processes) {
    History& history = histories[process.pid] = std::move(histories_[process.pid]);
    sample_process(interval, process, history, tally);
  }
  histories_ = std::move(histories);
  if (positions_.size() < kMaxPositions) new_positions_.merge(positions_);
  positions_ = std::exchange(new_positions_, {});
  count_unseen(interval, unseen, earlier, tally);
}

void FileMeter::sample_process(const traffic::Interval& interval, const Process& process,
                               History& history, Tally& tally) {
  Tally own;
  for (Sighting& sighting : history.waited) sighting.grow_older();
  count_waits(process, history, own);
  for (const Direction direction : {kIn, kOut}) {
    double most = traffic::kBulkBytes;
    for (const auto& [place, bytes] : share_out(process, direction, history.waited[direction])) {
      own.add(place.owner, {direction == kIn ? bytes : 0, direction == kOut ? bytes : 0});
      if (bytes >= most) latest_[direction].see(place);
      most = std::max(most, bytes);
    }
  }
  for (const auto& [owner, activity] : own.by_owner) history.paces.try_emplace(owner);
  for (auto& [owner, pace] : history.paces) {
    traffic::Activity activity = own.by_owner[owner];
    const double bytes = activity.read_bytes + activity.written_bytes;
    pace.observe(interval, bytes, interval.end);
    const double steady =
        pace.steady(interval.end) ? steady_share(interval, bytes, process.cpu()) : 0;
    // Read-ahead and write-back keep the storage busy while the thread itself runs.
    const double by_rate = std::min(interval.streams_for(bytes), moving_threads(process));
    activity.streams = std::max({activity.streams, steady, by_rate});
    tally.add(owner, activity);
  }
}

void FileMeter::count_waits(const Process& process, History& history, Tally& own) {
  for (const Thread& thread : process.threads) {
    const Sleep& sleep = thread.sleep;
    if (!sleep.in_file_system) continue;
    Direction direction = sleep.kind == Kind::kWrite ? kOut : kIn;
    std::optional<Place> place = sleep.kind == Kind::kPage ? places_.of_mappings(process.pid)
                                                           : place_of_descriptor(process, sleep.fd);
    // A copy waits for its source, unless the driver shows that it is the target.
    const std::optional<Place> target = place_of_descriptor(process, sleep.target_fd);
    if (target && (!place || (target->driver == sleep.driver && place->driver != sleep.driver))) {
      place = target;
      direction = kOut;
    }
    if (place) {
      history.waited[direction].see(*place);
      latest_[direction].see(*place);
    } else if (!sleep.driver.empty()) {
      place = place_of_lookup(process, sleep.driver);
    }
    if (place) own.add(place->owner, {.streams = 1, .waiting = true});
  }
}

std::optional<Place> FileMeter::place_of_descriptor(const Process& process, int fd) {
  const auto file = process.files.find(fd);
  if (file == process.files.end()) return std::nullopt;
  return places_.of_path(process.pid, file->second.path);
}

/// The path is in the job's memory, which is not read. So this takes the first place of that driver
/// among those that the process is likely to use.
std::optional<Place> FileMeter::place_of_lookup(const Process& process, std::string_view driver) {
  for (const Sighting& sighting : latest_) {
    if (sighting.place && sighting.place->driver == driver) return sighting.place;
  }
  for (const auto& [fd, file] : process.files) {
    if (fd <= STDERR_FILENO) continue;
    if (Place place = places_.of_path(process.pid, file.path); place.driver == driver) return place;
  }
  Place folder = places_.of_path(process.pid, read_proc_link(process.pid, "cwd"));
  if (folder.driver == driver) return folder;
  return places_.of_driver(process.pid, driver).value_or(Place());
}

FileMeter::Amounts FileMeter::share_out(const Process& process, Direction direction,
                                        const Sighting& waited) {
  double bytes = direction == kIn ? process.added.fetched : process.added.stored;
  const double called = direction == kIn ? process.added.read : process.added.written;
  // Such a file system shows no difference between its cache and its server, except by waiting.
  const bool uncounted = waited.place && !waited.place->counts_fetches && called > 2 * bytes;
  if (bytes == 0 && !uncounted) return {};
  Amounts amounts = advances(process, direction);
  if (uncounted) {
    const double advanced = amounts[*waited.place];
    return {{*waited.place, advanced > 0 ? std::min(advanced, called) : called}};
  }
  // Where a thread waits, the bytes are not from a cache.
  if (waited.place && amounts[*waited.place] >= bytes / 2) return {{*waited.place, bytes}};
  // Read-ahead fetches more than has been read. pread() and mmap() move no position at all.
  const bool waits_now = waited.place && waited.age == 0;
  if (const double advanced = sum_of(amounts); advanced >= bytes / 2 && !waits_now) {
    for (auto& [place, amount] : amounts) amount *= bytes / advanced;
    return amounts;
  }
  return {
      {waited.place ? *waited.place : likely_place(process, direction).value_or(Place()), bytes}};
}

FileMeter::Amounts FileMeter::advances(const Process& process, Direction direction) {
  Amounts amounts;
  for (const auto& [fd, file] : process.files) {
    if (!(direction == kIn ? file.readable : file.writable)) continue;
    const std::string info = read_proc(process.pid, fmt::format("fdinfo/{}", fd));
    const double position = number_after(info, "pos:\t").value_or(0);
    // Every new process inherits the job's output file, and has not written all that is in it.
    const std::size_t key = std::hash<std::string>()(
        file.readable ? fmt::format("{} {} {}", process.pid, fd, file.path) : file.path);
    const auto known = positions_.find(key);
    const double before =
        known != positions_.end() && known->second <= position ? known->second : 0;
    new_positions_[key] = position;
    if (position > before) amounts[places_.of_path(process.pid, file.path)] += position - before;
  }
  return amounts;
}

/// For bytes that neither a position nor a wait explains.
std::optional<Place> FileMeter::likely_place(const Process& process, Direction direction) {
  // The file that was opened last is the likeliest, and the job's output the least.
  for (auto file = process.files.rbegin(); file != process.files.rend(); ++file) {
    const bool fits = direction == kIn ? file->second.readable : file->second.writable;
    if (fits && file->first > STDERR_FILENO && file->first != kScriptDescriptor) {
      return places_.of_path(process.pid, file->second.path);
    }
  }
  if (latest_[direction].place || direction == kOut) return latest_[direction].place;
  return places_.of_mappings(process.pid);
}

/// Processes that live for less than an interval are taken to do what the step was last seen doing.
void FileMeter::count_unseen(const traffic::Interval& interval, const Counters& unseen,
                             const std::array<Sighting, 2>& earlier, Tally& tally) const {
  for (const Direction direction : {kIn, kOut}) {
    const std::optional<Place>& seen =
        earlier[direction].place ? earlier[direction].place : latest_[direction].place;
    const Place place = seen.value_or(Place());
    const double counted = direction == kIn ? unseen.fetched : unseen.stored;
    const double called = direction == kIn ? unseen.read : unseen.written;
    const double bytes = place.counts_fetches ? counted : called;
    if (bytes == 0) continue;
    tally.add(place.owner, {direction == kIn ? bytes : 0, direction == kOut ? bytes : 0});
    double& streams = tally.by_owner[place.owner].streams;
    if (place.counts_fetches)
      streams = std::max(streams, std::min(interval.streams_for(bytes), 1.0));
  }
}

}  // namespace iogate::node
