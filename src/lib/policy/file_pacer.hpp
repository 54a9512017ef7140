#pragma once

#include <unordered_map>
#include <vector>

#include "policy/demand.hpp"

namespace iogate {

/// Remembers the recent starts and the running jobs of each file.
class FilePacer {
 public:
  /// Past this many records new files go unpaced: a missed stagger costs less than memory does.
  static constexpr std::size_t kMaxRecords = 250'000;

  struct Record {
    /// The latest starts, oldest first; no more of them than the limit looks at.
    std::vector<Time> starts;
    int running = 0;
    /// Under SameFile=leader, when the followers may go.
    Time warm_at;
    Time last_used;
  };

  explicit FilePacer(const Settings& settings) : settings_(&settings) {}

  /// Replicas on different SEs are different hot spots.
  static std::uint64_t id_of(FileKey key, ResourceId storage);

  const Record* find(std::uint64_t id) const;
  /// Returns false if there is no room to remember the file.
  bool start(std::uint64_t id, Seconds leader_time, Time at);
  void finish(std::uint64_t id, bool succeeded, Time now);
  /// Forgets idle files. It does the work at most once a window.
  void expire(Time now);
  std::size_t size() const { return records_.size(); }

 private:
  const Settings* settings_;
  std::unordered_map<std::uint64_t, Record> records_;
  Time next_expiry_ = Time::min();
};

}  // namespace iogate
