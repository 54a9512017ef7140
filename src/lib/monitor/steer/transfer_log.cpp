#include "monitor/steer/transfer_log.hpp"

namespace iogate::service {
namespace {

/// Without the node plugin, nothing tells when a job has ended. One that computes for longer than
/// this goes back to the charge of its start.
constexpr int kIntervalsKept = 60;

}  // namespace

void RecentPeak::set(int value, Time now, Seconds window) {
  if (now - window >= began_) {
    earlier_ = now - 2 * window >= began_ ? value_ : current_;
    current_ = value_;
    began_ = now;
  }
  value_ = value;
  current_ = std::max(current_, value);
}

void TransferLog::advance(Entry& entry, Time now) const {
  entry.slot_seconds += (entry.held.value() + entry.awaited) * (now - entry.counted_until).count();
  entry.counted_until = now;
  if (entry.is_active()) entry.used_at = now;
  entry.held.set(entry.held.value(), now, kIntervalsCovered * interval_);
}

void TransferLog::change(const Key& key, int held, int awaited, Time now) {
  Entry& entry = entries_[key];
  advance(entry, now);
  entry.held.set(entry.held.value() + held, now, kIntervalsCovered * interval_);
  entry.awaited += awaited;
  if (!entry.is_active() && entries_.size() > kMaxEntries) entries_.erase(key);
}

void TransferLog::advance(Time now) {
  for (auto& [key, entry] : entries_) advance(entry, now);
  std::erase_if(entries_, [&](const auto& item) {
    return now - item.second.used_at > kIntervalsKept * interval_;
  });
}

void TransferLog::forget(std::uint32_t job) {
  for (auto at = entries_.lower_bound({job, 0, ""});
       at != entries_.end() && at->first.job == job;) {
    at = at->second.is_active() ? std::next(at) : entries_.erase(at);
  }
}

int TransferLog::covered(std::uint32_t job, uid_t uid, const std::string& storage) const {
  int slots = 0;
  for (auto at = entries_.lower_bound({job, uid, ""});
       at != entries_.end() && at->first.job == job && at->first.uid == uid; ++at) {
    if (storage.empty() || at->first.storage == storage) slots += at->second.held.peak();
  }
  return slots;
}

}  // namespace iogate::service
