#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "common/util/time.hpp"
#include "gate/policy/file_pacer.hpp"

namespace iogate::service {

/// Says when another transfer may read a file. Transfers are paced as jobs are, but an even pace
/// alone lets them pile up: once the file is slow, readers arrive faster than they leave. So their
/// number is limited too. At 0.6 starts a second and transfers of usually 20 seconds, about 12 read
/// at once.
class FileReaders {
 public:
  /// The configuration must outlive it.
  explicit FileReaders(const Config& config) : config_(&config), pacer_(config) {}

  /// Lowers `retry_at` if a refusal ends by itself.
  bool has_room(ResourceId storage, FileKey file, const Limits& limits, Time now,
                Time& retry_at) const;
  void start(ResourceId storage, FileKey file, const Limits& limits, Time now);
  /// Ignores a file that start() has not been told of.
  void finish(ResourceId storage, FileKey file, Seconds taken, Time now);
  /// Forgets the files that nobody has read lately.
  void expire(Time now);

 private:
  struct File {
    int readers = 0;
    std::vector<Seconds> latest;
    /// Their median, which neither a few failures nor a few slow ones move.
    Seconds usual = Seconds::max();
    Time used_at;
  };

  const Config* config_;
  FilePacer pacer_;
  /// By FilePacer::id_of().
  std::unordered_map<std::uint64_t, File> files_;
};

}  // namespace iogate::service
