#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "common/util/time.hpp"

namespace iogate::service {

/// Keeps the readers of one file from piling up. An even pace alone cannot: once the file is slow,
/// readers arrive faster than they leave. So it allows only as many as that pace gives while
/// transfers take their usual time.
class FileReaders {
 public:
  /// `file` is a FilePacer id, and `rate` the starts per second.
  bool has_room(std::uint64_t file, double rate) const;
  void start(std::uint64_t file);
  /// Ignores a file that start() has not been told of.
  void finish(std::uint64_t file, Seconds taken, Time now);
  /// Forgets the files that nobody has read for `life`.
  void expire(Time now, Seconds life);

 private:
  struct File {
    int readers = 0;
    std::vector<Seconds> latest;
    /// Their median, which neither a few failures nor a few slow ones move.
    Seconds usual = Seconds::max();
    Time used_at;
  };

  std::unordered_map<std::uint64_t, File> files_;
};

}  // namespace iogate::service
