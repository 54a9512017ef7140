#pragma once

#include <functional>
#include <memory>

#include "common/util/time.hpp"

namespace iogate {

/// Threads that nobody joins, since one may be stuck for good on a dead mount or server. A task
/// must own all that it touches. Copies share one set of threads.
class DetachedThreads {
 public:
  DetachedThreads();

  /// The task must not throw.
  void start(std::function<void()> task) const;
  /// Waits for every task to end, but no longer than `limit`.
  void wait_until_idle(Seconds limit) const;

  /// Called by a task that has a result.
  void notify() const;
  /// Waits for a result, and says whether one came before `limit` or input on `other_fd`.
  bool wait_for_result(Seconds limit, int other_fd = -1) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace iogate
