#include "monitor/steer/file_readers.hpp"

#include <algorithm>
#include <vector>

namespace iogate::service {
namespace {

/// One transfer that ends early has probably failed, so a few must end before their time counts.
constexpr std::size_t kFewestTimes = 3;
constexpr std::size_t kMostTimes = 32;

}  // namespace

bool FileReaders::has_room(std::uint64_t file, double rate) const {
  const auto found = files_.find(file);
  return found == files_.end() || found->second.readers <= rate * found->second.usual.count();
}

void FileReaders::start(std::uint64_t file) { ++files_[file].readers; }

void FileReaders::finish(std::uint64_t file, Seconds taken, Time now) {
  const auto found = files_.find(file);
  if (found == files_.end()) return;
  File& known = found->second;
  --known.readers;
  known.used_at = now;
  known.latest.push_back(taken);
  if (known.latest.size() > kMostTimes) known.latest.erase(known.latest.begin());
  if (known.latest.size() < kFewestTimes) return;
  std::vector<Seconds> times = known.latest;
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::nth_element(times.begin(), middle, times.end());
  known.usual = *middle;
}

void FileReaders::expire(Time now, Seconds life) {
  std::erase_if(files_, [&](const auto& entry) {
    return entry.second.readers == 0 && entry.second.used_at + life < now;
  });
}

}  // namespace iogate::service
