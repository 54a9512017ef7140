#include "gate/policy/file_pacer.hpp"
#include <cmath>

namespace iogate {
namespace {
/// How long a file is taken to stay in the SE's cache after its last job.
constexpr Seconds kWarmTime{60};

constexpr Cause kSameFile{"same_file", Cause::Kind::kFile,
                          "{file}: {limit:g} starts per {window:g} s", "{file}: starts paced"};
constexpr Cause kLeader{"leader", Cause::Kind::kFile, "{file}: one job leads by {limit:g} s"};
constexpr Cause kFileRunning{"file_running", Cause::Kind::kFile,
                             "{file}: {have:g} running >= {limit:g}", "{file}: too many running"};
}  // namespace

Seconds FilePacer::leader_time(ResourceId storage) const {
  return config_->resources[storage].leader_time.value_or(settings_->same_file_window);
}

Verdict FilePacer::check(const Newcomer& reader, const Limits& limits, Time now,
                         Time& retry_at) const {
  const Record* known = records_.find(reader.file);
  if (known == nullptr && reader.promised == 0) return {};
  const Record unread{{}, 0, Time::max(), now, {}};
  const Record& record = known != nullptr ? *known : unread;

  const int running = reader.promised + record.running;
  const int most_running = settings_->same_file_running;
  if (most_running > 0 && running >= most_running && !reader.ends_deadlock)
    return hold(kFileRunning, reader.storage, running, 1, most_running);

  if (config_->resources[reader.storage].same_file == SameFile::kLeader) {
    // With no job running on a cold file, its leader has failed and the next job leads.
    if (running == 0 || now >= record.warm_at) return {};
    retry_at = std::min(retry_at, record.warm_at);
    return hold(kLeader, reader.storage, 0, 1, leader_time(reader.storage).count());
  }
  if (settings_->same_file) return check_starts_per_window(reader, record, now, retry_at);
  return check_even_spacing(reader, record, limits, now, retry_at);
}

Verdict FilePacer::check_even_spacing(const Newcomer& reader, const Record& record,
                                      const Limits& limits, Time now, Time& retry_at) const {
  const double wanted = record.spacing.spent_at(now, limits.file_rate) + reader.promised + 1;
  if (fits(wanted, limits.file_burst)) return {};
  if (reader.promised == 0)
    retry_at = std::min(retry_at, now + Seconds((wanted - limits.file_burst) / limits.file_rate));
  const double per_window = limits.file_rate * settings_->same_file_window.count();
  return hold(kSameFile, reader.storage, 0, 1, std::round(10 * per_window) / 10);
}

Verdict FilePacer::check_starts_per_window(const Newcomer& reader, const Record& record, Time now,
                                           Time& retry_at) const {
  const int most = settings_->same_file.value_or(0);
  if (most == 0) return {};
  if (const int left = most - reader.promised; left > 0) {
    if (std::ssize(record.starts) < left) return {};
    const Time free_at = *(record.starts.end() - left) + settings_->same_file_window;
    if (now >= free_at) return {};
    retry_at = std::min(retry_at, free_at);
  }
  return hold(kSameFile, reader.storage, most, 1, most);
}

const FilePacer::Record* FilePacer::start(std::uint64_t id, ResourceId storage,
                                          const Limits& limits, Time at) {
  Record* known = records_.find(id);
  if (known == nullptr && records_.size() >= kMaxRecords) return nullptr;
  Record& record = known != nullptr ? *known : records_.add(id, {{0, at}, 0, Time::max(), at, {}});
  record.warm_at = std::min(record.warm_at, at + leader_time(storage));
  record.last_used = std::max(record.last_used, at);
  ++record.running;
  if (!settings_->same_file) {
    record.spacing.spend(1, at, limits.file_rate);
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
