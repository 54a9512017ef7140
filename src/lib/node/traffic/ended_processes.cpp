#include "node/traffic/ended_processes.hpp"

#include <algorithm>
#include <utility>

namespace iogate::node {
namespace {

/// A process that is seen at no more samples than this is short.
constexpr int kBriefSamples = 2;
/// For this many samples, the short processes that were last seen stand for those that are not.
constexpr int kBriefMemory = 16;

}  // namespace

double ByteShares::count(const Counters& counters, Purpose way, Basis basis, double unwritten) {
  // The kernel does not count recv() and send(), but a copy writes what it receives, and reads what
  // it sends. A program that writes little is no copy.
  constexpr double kLittle = 0.125;
  if (basis == Basis::kNetwork) {
    const bool copies = way == kIn && counters.written >= kLittle * counters.read;
    return copies ? std::max(counters.written - unwritten, 0.0) : counters.read;
  }
  if (basis == Basis::kCalls) return way == kIn ? counters.read : counters.written;
  return way == kIn ? counters.fetched : counters.stored;
}

void ByteShares::add(const Place& place, Purpose way, Basis basis, double bytes) {
  if (bytes > 0) bytes_[{place, way, basis}] += bytes;
  if (basis == Basis::kNetwork && way == kIn) received_ += bytes;
}

void ByteShares::expect(const Place& place, Purpose way, Basis basis, double bytes) {
  bytes_[{place, way, basis}] += bytes;
  if (basis == Basis::kFileSystem) {
    (way == kIn ? counters_.fetched : counters_.stored) += bytes;
    return;
  }
  if (way == kIn || basis == Basis::kNetwork) counters_.read += bytes;
  if (way == kOut || basis == Basis::kNetwork) counters_.written += bytes;
}

void ByteShares::merge(const ByteShares& other) {
  counters_ += other.counters_;
  for (const auto& [key, bytes] : other.bytes_) bytes_[key] += bytes;
}

ByteShares ByteShares::of_file_systems() const {
  ByteShares part;
  part.counters_ = {.fetched = counters_.fetched, .stored = counters_.stored};
  for (const auto& [key, bytes] : bytes_) {
    if (std::get<Basis>(key) == Basis::kFileSystem) part.bytes_[key] = bytes;
  }
  return part;
}

void ByteShares::fade() {
  constexpr double kKept = 0.75;
  for (double* figure :
       {&counters_.read, &counters_.written, &counters_.fetched, &counters_.stored})
    *figure *= kKept;
  for (auto& [key, bytes] : bytes_) bytes *= kKept;
  std::erase_if(bytes_, [](const auto& entry) { return entry.second < 1; });
}

std::vector<Moved> ByteShares::share_out(const Counters& added, const ByteShares& unbounded,
                                         double unwritten) const {
  std::vector<Moved> moved;
  for (const auto& [key, bytes] : bytes_) {
    const auto& [place, way, basis] = key;
    const double times =
        count(added, way, basis, unwritten) / std::max(bytes, count(counters_, way, basis));
    moved.push_back(
        {place, way, bytes * (unbounded.bytes_.contains(key) ? times : std::min(times, 1.0))});
  }
  return moved;
}

/// What the counters have gained beyond the living threads' own is the work of ended ones.
Counters EndedProcesses::count_unseen(const std::vector<Process>& processes,
                                      const Counters& ended) {
  Counters now = ended;
  for (const Process& process : processes) {
    now += process.counters;
    expected_ += process.added();
  }
  // A child that ends during a sample is missed once. A shortfall that the next sample does not
  // make up is a process that nobody has waited for.
  const Counters unseen = now.since(expected_).since(shortfall_);
  shortfall_ = expected_.since(now);
  expected_ = now;
  return unseen;
}

EndedProcesses::Use EndedProcesses::sample(const std::vector<Process>& processes,
                                           const Counters& ended,
                                           const std::map<pid_t, ByteShares>& shares) {
  ByteShares all;
  ByteShares brief;
  bool has_brief = false;
  std::map<pid_t, Known> gone = std::exchange(living_, {});
  for (const Process& process : processes) {
    Known& known = living_[process.pid] = std::move(gone[process.pid]);
    gone.erase(process.pid);
    known.shares.fade();
    known.shares.add_counters(process.added());
    if (const auto own = shares.find(process.pid); own != shares.end()) {
      known.shares.merge(own->second);
      known.unwritten =
          std::max(known.unwritten + own->second.received() - process.added().written, 0.0);
    }
    known.samples = std::min(known.samples + 1, kBriefSamples + 1);
    if (!process.has_turnover) continue;
    // A new process may yet turn out to be long. An older one has threads that come and go.
    (known.samples == 1 ? all : brief).merge(known.shares);
    has_brief = has_brief || known.samples > 1;
  }
  ByteShares departed;
  double unwritten = 0;
  for (const auto& [pid, known] : gone) {
    unwritten += known.unwritten;
    (known.samples > kBriefSamples ? departed : brief).merge(known.shares);
    // What a file system has counted is no pipe's or cache's, so any process is a guide to that.
    if (known.samples > kBriefSamples) brief.merge(known.shares.of_file_systems());
    has_brief = has_brief || known.samples <= kBriefSamples;
  }
  if (has_brief) brief_.fade();
  brief_age_ = brief.has_places() ? 0 : std::min(brief_age_ + 1, kBriefMemory);
  if (brief_age_ == kBriefMemory) brief_ = {};
  brief_.merge(brief);
  // The previous long process still counts if it was missed, or if another now does the like.
  const bool is_missed = shortfall_.read > 0 && departed_age_ == 0;
  if (is_missed || (all.has_places() && departed_age_ < kBriefMemory)) all.merge(departed_);
  all.merge(departed);
  departed_age_ = departed.has_places() ? 0 : std::min(departed_age_ + 1, kBriefMemory);
  if (departed_age_ == 0) departed_ = std::move(departed);
  all.merge(brief_);
  const Counters unseen = count_unseen(processes, ended);
  // A long process stands only for its own last stretch. The rest is that of whatever ran after it.
  return {unseen.cpu_seconds, all.share_out(unseen, brief_, unwritten)};
}

}  // namespace iogate::node
