#include "node/traffic/ended_processes.hpp"

#include <algorithm>
#include <utility>

#include "node/traffic/tcp_stream.hpp"

namespace iogate::node {
namespace {

/// A process that is seen at no more samples than this is short.
constexpr int kBriefSamples = 2;
/// For this many samples, a process that was seen stands for the like that are not.
constexpr int kBriefMemory = 16;
/// A short one stands this many times as long, until others end that have moved no data. A fast
/// copy is caught at few samples, since it spends most of its life starting.
constexpr double kLongerUntilOthers = 8;
/// This many times the usual bytes are other work. To move them to or from storage, a process would
/// have lived long enough to be seen.
constexpr double kLeap = 4;
constexpr double kLeastUsualBytes = 1 << 20;

}  // namespace

void BriefProcesses::see(const ByteShares& process) {
  if (!process.is_telling()) return;
  latest_.merge(process);
  has_seen_ = true;
}

void BriefProcesses::end_sample(const Counters& unseen) {
  const ByteShares latest = std::exchange(latest_, {});
  const double bytes = data_bytes(unseen);
  const double usual = std::max(usual_bytes_, kLeastUsualBytes);
  const bool is_moving = bytes >= traffic::kBulkBytes;
  // It rises by steps, or one sighting at the moment of a leap would vouch for all that follows.
  if (is_moving) usual_bytes_ = std::clamp(bytes, 0.75 * usual, 2 * usual);
  age_ += unseen.reads > 0 && !is_moving ? 1 : 1 / kLongerUntilOthers;
  if (latest.has_places()) age_ = 0;
  if (std::exchange(has_seen_, false)) shares_.fade();
  // After a like fall, the large processes of before would outweigh the new ones for long.
  if (latest.has_places() && is_moving && kLeap * std::max(bytes, kLeastUsualBytes) < usual)
    shares_ = {};
  shares_.merge(latest);
  if (age_ >= kBriefMemory || bytes > kLeap * std::max(usual, data_bytes(latest.counters())))
    shares_ = {};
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
  // The previous long process still counts if it was missed, or if another now does the like.
  const bool is_missed = shortfall_.read > 0 && departed_age_ == 0;
  const Counters unseen = count_unseen(processes, ended);
  ByteShares all;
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
    if (!process.has_turnover || !known.shares.is_telling()) continue;
    // A new process may yet turn out to be long. An older one has threads that come and go.
    if (known.samples == 1) {
      all.merge(known.shares);
    } else {
      brief_.see(known.shares);
    }
  }
  ByteShares departed;
  double unwritten = 0;
  for (const auto& [pid, known] : gone) {
    unwritten += known.unwritten;
    if (known.samples <= kBriefSamples) {
      brief_.see(known.shares);
      continue;
    }
    departed.merge(known.shares);
    // What a file system has counted is no pipe's or cache's, so any process is a guide to that.
    brief_.see_also(known.shares.of_file_systems());
  }
  brief_.end_sample(unseen);
  if (is_missed || (all.has_places() && departed_age_ < kBriefMemory)) all.merge(departed_);
  all.merge(departed);
  departed_age_ = departed.has_places() ? 0 : std::min(departed_age_ + 1, kBriefMemory);
  if (departed_age_ == 0) departed_ = std::move(departed);
  all.merge(brief_.shares());
  // A long process stands only for its own last stretch. The rest is that of whatever ran after it.
  return {unseen.cpu_seconds, all.share_out(unseen, brief_.shares(), unwritten)};
}

}  // namespace iogate::node
