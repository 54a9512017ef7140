#include "monitor/steer/file_readers.hpp"
#include "common/util/quantile.hpp"

#include <algorithm>
#include <vector>

namespace iogate::service {
namespace {

/// One transfer that ends early has probably failed, so a few must end before their time counts.
constexpr std::size_t kFewestTimes = 3;
constexpr std::size_t kMostTimes = 32;

}  // namespace

bool FileReaders::has_room(ResourceId storage, FileKey file, const Limits& limits, Time now,
                           Time& retry_at) const {
  const std::uint64_t id = FilePacer::id_of(file, storage);
  const bool is_evenly_paced =
      !config_->settings.same_file && config_->resources[storage].same_file == SameFile::kPace;
  const auto found = files_.find(id);
  if (is_evenly_paced && found != files_.end() &&
      found->second.readers > limits.file_rate * found->second.usual.count())
    return false;
  return pacer_.check({id, storage}, limits, now, retry_at).admitted();
}

void FileReaders::start(ResourceId storage, FileKey file, const Limits& limits, Time now) {
  const std::uint64_t id = FilePacer::id_of(file, storage);
  pacer_.start(id, storage, limits, now);
  ++files_[id].readers;
}

void FileReaders::finish(ResourceId storage, FileKey file, Seconds taken, Time now) {
  const std::uint64_t id = FilePacer::id_of(file, storage);
  const auto found = files_.find(id);
  if (found == files_.end()) return;
  // The command's status is not known here. If a file's leader has failed, its followers go anyway.
  pacer_.finish(id, true, now);
  File& known = found->second;
  --known.readers;
  known.used_at = now;
  known.latest.push_back(taken);
  if (known.latest.size() > kMostTimes) known.latest.erase(known.latest.begin());
  if (known.latest.size() < kFewestTimes) return;
  known.usual = quantile(known.latest, 0.5);
}

void FileReaders::expire(Time now) {
  pacer_.expire(now);
  const Seconds life = config_->settings.same_file_window;
  std::erase_if(files_, [&](const auto& entry) {
    return entry.second.readers == 0 && entry.second.used_at + life < now;
  });
}

}  // namespace iogate::service
