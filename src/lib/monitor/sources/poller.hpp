#pragma once

#include <memory>
#include <optional>

#include "common/util/detached_threads.hpp"
#include "monitor/sources/source.hpp"

namespace iogate {

struct Schedule {
  Seconds interval;
  Seconds stale_after;

  bool operator==(const Schedule&) const = default;
};

/// Reads one source over and over in a thread of its own, until it is destroyed.
class Poller {
 public:
  Poller(const SourceConfig& config, const Schedule& schedule, const DetachedThreads& threads);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  bool polls(const SourceConfig& config, const Schedule& schedule) const;
  /// Empty while the first answer is still due. Never blocks on the source: one that is stuck
  /// past its deadline gives a reading with a problem.
  std::optional<Reading> latest(Time now) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace iogate
