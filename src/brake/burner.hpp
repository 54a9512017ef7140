#pragma once

#include <poll.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <string>

#include "node/cgroup/cpu_quota.hpp"

namespace iogate::brake {

/// A process inside the job's group, which uses up the group's quota.
///
/// A reader on slow storage needs only microseconds for each request, so it would hardly notice a
/// millisecond a second. The kernel gives that whole millisecond to the first CPU that asks for it.
/// The burner asks first, and so the job's threads get none.
class Burner {
 public:
  /// Starts the process in the group at `leaf`. If this one dies, that one lifts `quota`.
  Burner(const cgroups::CpuQuota& quota, const std::string& leaf);
  Burner(const Burner&) = delete;
  Burner& operator=(const Burner&) = delete;
  ~Burner();

  /// Imposes the quota. Returns false if that fails.
  bool begin();
  /// Lifts it.
  void end();

  /// Readable when the kernel has renewed the quota, and hung up if the burner has died.
  int events() const { return events_; }
  /// For when it is readable. Returns false if the burner has died, or the quota fails.
  bool handle_event();

 private:
  enum class Stage { kResting, kReady, kBurning };
  /// In memory that both processes share.
  struct Shared {
    std::atomic<Stage> stage = Stage::kResting;
    /// How often the burner has got the quota.
    std::atomic<unsigned> wins = 0;
  };

  [[noreturn]] void serve(const std::string& leaf, int orders, int events) const;
  /// Returns false if the burner has died.
  bool await_event(std::chrono::milliseconds limit) const;
  bool see_that_it_wins();

  const cgroups::CpuQuota& quota_;
  Shared* shared_ = nullptr;
  pid_t pid_ = -1;
  int orders_ = -1;
  int events_ = -1;
  unsigned wins_seen_ = 0;
};

}  // namespace iogate::brake
