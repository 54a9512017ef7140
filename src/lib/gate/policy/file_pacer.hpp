#pragma once

#include <vector>

#include "common/util/flat_map.hpp"
#include "common/util/hash.hpp"
#include "gate/policy/bucket.hpp"
#include "gate/policy/demand.hpp"

namespace iogate {

/// Remembers the recent starts and the running jobs of each file.
class FilePacer {
 public:
  /// Past this many records new files go unpaced: a missed stagger costs less than memory does.
  static constexpr std::size_t kMaxRecords = 250'000;

  struct Record {
    /// Counts the starts if iogate_same_file is not set.
    Bucket spacing;
    int running = 0;
    /// Under SameFile=leader, when the followers may go.
    Time warm_at;
    Time last_used;
    /// The latest starts, oldest first; no more of them than iogate_same_file looks at.
    std::vector<Time> starts;
  };

  explicit FilePacer(const Settings& settings) : settings_(&settings) {}

  /// Replicas on different SEs are different hot spots.
  static std::uint64_t id_of(FileKey key, ResourceId storage) { return mix(key, storage); }

  const Record* find(std::uint64_t id) const { return records_.find(id); }
  void prefetch(std::uint64_t id) const { records_.prefetch(id); }
  /// Returns null if there is no room to remember the file.
  const Record* start(std::uint64_t id, Seconds leader_time, double rate, Time at);
  void finish(std::uint64_t id, bool succeeded, Time now);
  /// Forgets idle files. It does the work at most once a window.
  void expire(Time now);
  std::size_t size() const { return records_.size(); }

 private:
  const Settings* settings_;
  FlatMap<Record> records_;
  Time next_expiry_ = Time::min();
};

}  // namespace iogate
