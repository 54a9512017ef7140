#include "node/traffic/file_bytes.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

using Amounts = std::map<Place, double>;

/// A sighting stands for this many samples. Fast storage is caught waiting at few of them.
constexpr int kSightingSamples = 48;
/// For this many with reads or writes, it stands even if the process has closed its files there.
constexpr int kFreshSamples = 8;
/// Beyond this many, the positions of files that were not read in this sample are forgotten.
constexpr std::size_t kMaxPositions = 4096;
/// bash keeps its script open on this descriptor.
constexpr int kScriptDescriptor = 255;
constexpr double kPage = 4 << 10;
/// What the kernel reads around a page by default, and the most that one wait is taken to fetch.
constexpr double kReadAround = 128 << 10;
constexpr double kMostPerWait = 1 << 20;
/// The most that the kernel moves in one call.
constexpr double kLargestCall = 2e9;
/// Bytes a second that only a cache delivers with no wait.
constexpr double kCacheRate = 400e6;

double sum_of(const Amounts& amounts) {
  double sum = 0;
  for (const auto& [place, amount] : amounts) sum += amount;
  return sum;
}

/// The same proportions, with this sum.
Amounts scaled(Amounts amounts, double sum) {
  const double before = sum_of(amounts);
  if (before <= 0) return {};
  for (auto& [place, amount] : amounts) amount *= sum / before;
  return amounts;
}

Amounts that_count_fetches(Amounts amounts) {
  std::erase_if(amounts, [](const auto& entry) { return !entry.first.counts_fetches; });
  return amounts;
}

bool has_device_of(const Amounts& amounts, const Place& place) {
  return std::ranges::any_of(amounts,
                             [&](const auto& entry) { return entry.first.device == place.device; });
}

Basis basis_for(const Place& place) {
  return place.counts_fetches ? Basis::kFileSystem : Basis::kCalls;
}

bool is_new(const Process& process) { return process.threads.front().is_new; }

}  // namespace

void FileBytes::Sighting::see(const Place& place, double asked) {
  if (age > 0) *this = {};
  ++places[place];
  size = std::max(size, asked);
}

void FileBytes::sample(const Process& process, const ProcessWaits& waits, PlaceFinder& places,
                       Tally& tally) {
  History& history = new_histories_[process.pid] = std::move(histories_[process.pid]);
  const Subject subject{process, waits, history, tally, process.added()};
  note_waits(subject);
  const Counters& added = subject.added;
  if (added.read + added.fetched > 0) count_reads(subject, advances(process, kIn, places));
  if (added.written + added.stored > 0) count_writes(subject, advances(process, kOut, places));
  count_pages(subject);
  if (added.read > 0) ++history.waited[kIn].uses;
  if (added.written > 0) ++history.waited[kOut].uses;
}

void FileBytes::end_sample() {
  histories_ = std::exchange(new_histories_, {});
  const auto grow_older = [](Sighting& sighting) {
    if (++sighting.age > kSightingSamples) sighting = {};
  };
  for (auto& [pid, history] : histories_) {
    std::ranges::for_each(history.waited, grow_older);
    grow_older(history.paged);
  }
  std::ranges::for_each(waited_, grow_older);
  if (positions_.size() < kMaxPositions) new_positions_.merge(positions_);
  positions_ = std::exchange(new_positions_, {});
  if (furthest_.size() > kMaxPositions) furthest_.clear();
}

void FileBytes::note_waits(const Subject& subject) {
  ByteShares& shares = subject.tally.shares[subject.process.pid];
  const auto note = [&](const Place& place, Purpose way, double size) {
    subject.history.waited.at(way).see(place, size);
    waited_.at(way).see(place, size);
    shares.expect(place, way, basis_for(place), std::clamp(size, kPage, kLargestCall));
  };
  for (const FileWait& wait : subject.waits.now) {
    if (wait.is_for_page && !wait.place.counts_fetches) {
      subject.history.paged.see(wait.place, 0);
    } else if (wait.purpose != kMetadata) {
      note(wait.place, wait.purpose, wait.size);
    } else if (wait.place.counts_fetches) {
      shares.expect(wait.place, kIn, Basis::kFileSystem, kPage);
    }
    if (wait.other) note(*wait.other, wait.purpose == kIn ? kOut : kIn, wait.size);
  }
}

FileBytes::Advances FileBytes::advances(const Process& process, Purpose way, PlaceFinder& places) {
  const std::hash<std::string> hash;
  Advances moved;
  for (const auto& [fd, file] : process.files) {
    if (!(way == kIn ? file.readable : file.writable) || fd == kScriptDescriptor) continue;
    const std::optional<Place> place = places.of_descriptor(process, fd);
    if (!place) continue;
    const std::string info = read_proc(process.pid, fmt::format("fdinfo/{}", fd));
    const double position = number_after(info, "pos:").value_or(0);
    // Every new process inherits the job's output file, and has not written all that is in it.
    const std::size_t key =
        hash(file.readable ? fmt::format("{} {} {}", process.pid, fd, file.path) : file.path);
    const auto known = positions_.find(key);
    const double before =
        known != positions_.end() && known->second <= position ? known->second : 0;
    if (!file.readable && new_positions_.contains(key) && is_new(process)) continue;
    new_positions_[key] = position;
    moved.all[*place] += position - before;
    // The job's output is open in every process, and tells nothing unless it is in use.
    if (fd > STDERR_FILENO || position > before + kPage) moved.newest = place;
    if (way == kOut || place->counts_fetches) continue;
    double& furthest = furthest_[hash(file.path)];
    moved.unread[*place] += std::max(position - std::max(furthest, before), 0.0);
    furthest = std::max(furthest, position);
  }
  return moved;
}

/// Shares out the bytes of read() and write() and their kin. Some may be no file's.
FileBytes::Amounts FileBytes::share_calls(const Subject& subject, Purpose way,
                                          const Advances& moved) const {
  const double called = way == kIn ? subject.added.read : subject.added.written;
  const double advanced = sum_of(moved.all);
  if (advanced >= called) return scaled(moved.all, called);
  // pread() moves no position, and a file that has been closed has none.
  const Sighting& sighting = subject.history.waited.at(way);
  Amounts waited = sighting.places;
  std::erase_if(waited, [&](const auto& entry) {
    return sighting.uses > kFreshSamples && !has_device_of(moved.all, entry.first);
  });
  // A short process that is seen opening or closing a file does what others were seen doing there.
  const std::optional<Place>& latest = subject.waits.latest;
  if (waited.empty() && is_new(subject.process) && latest &&
      has_device_of(waited_.at(way).places, *latest)) {
    waited[*latest] = 1;
  }
  if (waited.empty()) return advanced >= called / 2 ? scaled(moved.all, called) : moved.all;
  Amounts amounts = moved.all;
  const double most = (subject.waits.sleeps + 1) * std::max(sighting.size, kMostPerWait);
  for (const auto& [place, bytes] : scaled(waited, std::min(called - advanced, most)))
    amounts[place] += bytes;
  return amounts;
}

void FileBytes::count_reads(const Subject& subject, const Advances& moved) const {
  const pid_t pid = subject.process.pid;
  const Amounts called = share_calls(subject, kIn, moved);
  const Sighting& sighting = is_new(subject.process) ? waited_[kIn] : subject.history.waited[kIn];
  const bool may_be_read_ahead =
      !is_new(subject.process) && subject.added.read < kCacheRate * subject.tally.length.count();
  // Such a file system shows no difference between its cache and its server, except by waits. A
  // file's first reading is taken for a fetch, since read-ahead can spare a slow reader any wait.
  for (const auto& [place, bytes] : called) {
    if (place.counts_fetches) continue;
    double most = 0;
    if (has_device_of(sighting.places, place))
      most = (subject.waits.sleeps + 1) * std::max(sighting.size, kMostPerWait);
    if (may_be_read_ahead && moved.unread.contains(place))
      most = std::max(most, moved.unread.at(place));
    subject.tally.add_bytes(pid, place, kIn, Basis::kCalls, std::min(bytes, most));
  }

  const double fetched = subject.added.fetched;
  Amounts from = that_count_fetches(called);
  // If the calls do not match what was fetched, some were served by a cache, or there were none.
  const bool matches = sum_of(from) >= fetched / 2 && sum_of(from) <= 2 * fetched;
  const Amounts waited = that_count_fetches(subject.history.waited[kIn].places);
  if (!matches && !waited.empty()) from = waited;
  std::optional<Place>& opened = subject.history.opened[kIn];
  if (moved.newest) opened = moved.newest;
  if (sum_of(from) <= 0 && opened) from = that_count_fetches({{*opened, 1}});
  for (const auto& [place, bytes] : scaled(from, fetched))
    subject.tally.add_bytes(pid, place, kIn, Basis::kFileSystem, bytes);
}

void FileBytes::count_writes(const Subject& subject, const Advances& moved) {
  std::optional<Place>& opened = subject.history.opened[kOut];
  if (moved.newest) opened = opened_to_write_ = moved.newest;
  const pid_t pid = subject.process.pid;
  Amounts to = share_calls(subject, kOut, moved);
  for (const auto& [place, bytes] : to)
    subject.tally.add_bytes(pid, place, kOut, basis_for(place), bytes);
  // A file system that writes through counts what it stores before the call has returned.
  const Sighting& sighting = subject.history.waited[kOut];
  if (sighting.age <= 1 && that_count_fetches(sighting.places).size() < sighting.places.size())
    return;
  // It counts whole pages too, so there a small excess says nothing.
  const double unexplained = subject.added.stored - sum_of(to);
  if (unexplained <= sum_of(to) - sum_of(that_count_fetches(to)) + 2 * kPage) return;
  // The file has been closed, as it has all the while that close() sends its data.
  std::optional<Place> likeliest = opened ? opened : subject.waits.latest;
  if (!likeliest) likeliest = opened_to_write_;
  if (sum_of(to) < unexplained / 100 && likeliest) to = {{*likeliest, 1}};
  for (const auto& [place, bytes] : scaled(to, unexplained))
    subject.tally.add_bytes(pid, place, kOut, Basis::kFileSystem, bytes);
}

/// For a file system that counts no fetches. A reader in order maps all that is fetched for it. One
/// that jumps maps only a part of each read around a page, or has asked for single pages.
void FileBytes::count_pages(const Subject& subject) {
  History& history = subject.history;
  const double mapped = subject.process.mapped_bytes;
  const double growth = mapped - std::exchange(history.mapped_bytes, mapped);
  if (history.paged.places.empty() || is_new(subject.process)) return;
  const double touched = std::clamp(growth, 0.0, subject.waits.sleeps * kMostPerWait);
  const double requests = subject.waits.page_requests;
  if (requests > 0 && touched >= requests * kPage / 2)
    history.bytes_per_fault = touched < 4 * kPage * requests ? kPage : kReadAround;
  const double before = std::max(history.touched, history.asked);
  history.touched += touched;
  history.asked += requests * history.bytes_per_fault;
  const double bytes = std::max(history.touched, history.asked) - before;
  for (const auto& [place, share] : scaled(history.paged.places, bytes)) {
    subject.tally.add_bytes(place, kIn, share);
    subject.tally.mapped_bytes[place] += share;
  }
}

}  // namespace iogate::node
