#pragma once

#include <vector>

#include "common/state/limits.hpp"
#include "common/util/bucket.hpp"
#include "common/util/flat_map.hpp"
#include "common/util/hash.hpp"
#include "gate/policy/demand.hpp"
#include "gate/policy/verdict.hpp"

namespace iogate {

/// Spaces out the readers of each file, be they jobs or transfers.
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

  /// A job or a transfer that wants to begin.
  struct Newcomer {
    std::uint64_t file = 0;
    ResourceId storage = kNoResource;
    /// The readers that a plan has released, and that have yet to start.
    int promised = 0;
    /// It may pass iogate_same_file_running.
    bool ends_deadlock = false;
  };

  explicit FilePacer(const Config& config) : config_(&config), settings_(&config.settings) {}

  /// Replicas on different SEs are different hot spots.
  static std::uint64_t id_of(FileKey key, ResourceId storage) { return mix(key, storage); }

  const Record* find(std::uint64_t id) const { return records_.find(id); }
  void prefetch(std::uint64_t id) const { records_.prefetch(id); }
  /// Lowers `retry_at` if a refusal ends by itself.
  Verdict check(const Newcomer& reader, const Limits& limits, Time now, Time& retry_at) const;
  /// Returns null if there is no room to remember the file.
  const Record* start(std::uint64_t id, ResourceId storage, const Limits& limits, Time at);
  void finish(std::uint64_t id, bool succeeded, Time now);
  /// Forgets idle files. It does the work at most once a window.
  void expire(Time now);
  std::size_t size() const { return records_.size(); }

 private:
  Seconds leader_time(ResourceId storage) const;
  Verdict check_even_spacing(const Newcomer& reader, const Record& record, const Limits& limits,
                             Time now, Time& retry_at) const;
  Verdict check_starts_per_window(const Newcomer& reader, const Record& record, Time now,
                                  Time& retry_at) const;

  const Config* config_;
  const Settings* settings_;
  FlatMap<Record> records_;
  Time next_expiry_ = Time::min();
};

}  // namespace iogate
