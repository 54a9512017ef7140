#include "policy/file_pacer.hpp"

#include "util/hash.hpp"

namespace iogate {
namespace {
/// How long a file is taken to stay in the SE's cache after its last job.
constexpr Seconds kWarmTime{60};
}  // namespace

std::uint64_t FilePacer::id_of(FileKey key, ResourceId storage) { return mix(key, storage); }

const FilePacer::Record* FilePacer::find(std::uint64_t id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

bool FilePacer::start(std::uint64_t id, Seconds leader_time, Time at) {
  if (records_.size() >= kMaxRecords && !records_.contains(id)) return false;
  Record& record = records_.try_emplace(id, Record{{}, 0, Time::max(), at}).first->second;
  record.warm_at = std::min(record.warm_at, at + leader_time);
  record.last_used = std::max(record.last_used, at);
  ++record.running;
  std::vector<Time>& starts = record.starts;
  starts.insert(std::upper_bound(starts.begin(), starts.end(), at), at);
  const Time forgotten = starts.back() - settings_->same_file_window;
  const auto recent = std::upper_bound(starts.begin(), starts.end(), forgotten);
  const std::ptrdiff_t kept = std::min<std::ptrdiff_t>(starts.end() - recent, settings_->same_file);
  starts.erase(starts.begin(), starts.end() - kept);
  return true;
}

void FilePacer::finish(std::uint64_t id, bool succeeded, Time now) {
  Record& record = records_.at(id);
  --record.running;
  record.last_used = std::max(record.last_used, now);
  if (succeeded) record.warm_at = std::min(record.warm_at, now);
}

void FilePacer::expire(Time now) {
  if (now < next_expiry_) return;
  next_expiry_ = now + settings_->same_file_window;
  const Time idle_since = now - std::max(kWarmTime, settings_->same_file_window);
  std::erase_if(records_, [idle_since](const auto& entry) {
    return entry.second.running == 0 && entry.second.last_used < idle_since;
  });
}

}  // namespace iogate
