#include "gate/policy/file_pacer.hpp"

namespace iogate {
namespace {
/// How long a file is taken to stay in the SE's cache after its last job.
constexpr Seconds kWarmTime{60};
}  // namespace

const FilePacer::Record* FilePacer::start(std::uint64_t id, Seconds leader_time, double rate,
                                          Time at) {
  Record* known = records_.find(id);
  if (known == nullptr && records_.size() >= kMaxRecords) return nullptr;
  Record& record = known != nullptr ? *known : records_.add(id, {{0, at}, 0, Time::max(), at, {}});
  record.warm_at = std::min(record.warm_at, at + leader_time);
  record.last_used = std::max(record.last_used, at);
  ++record.running;
  if (!settings_->same_file) {
    record.spacing.spend(1, at, rate);
    return &record;
  }
  std::vector<Time>& starts = record.starts;
  starts.insert(std::upper_bound(starts.begin(), starts.end(), at), at);
  const Time forgotten = starts.back() - settings_->same_file_window;
  const auto recent = std::upper_bound(starts.begin(), starts.end(), forgotten);
  const std::ptrdiff_t kept =
      std::min<std::ptrdiff_t>(starts.end() - recent, *settings_->same_file);
  starts.erase(starts.begin(), starts.end() - kept);
  return &record;
}

void FilePacer::finish(std::uint64_t id, bool succeeded, Time now) {
  Record* record = records_.find(id);
  if (record == nullptr) return;
  --record->running;
  record->last_used = std::max(record->last_used, now);
  if (succeeded) record->warm_at = std::min(record->warm_at, now);
}

void FilePacer::expire(Time now) {
  if (now < next_expiry_) return;
  next_expiry_ = now + settings_->same_file_window;
  const Time idle_since = now - std::max(kWarmTime, settings_->same_file_window);
  records_.erase_if([idle_since](const Record& record) {
    return record.running == 0 && record.last_used < idle_since;
  });
}

}  // namespace iogate
