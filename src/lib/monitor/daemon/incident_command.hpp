#pragma once

// Runs IncidentCommand when an incident begins and when it ends. The commands run one after
// another on a thread of their own, so one that hangs or fails delays no decision.

#include <functional>
#include <memory>
#include <string_view>

#include "common/config/config.hpp"
#include "common/util/detached_threads.hpp"
#include "common/util/log.hpp"
#include "monitor/daemon/heavy_users.hpp"
#include "monitor/publish/incidents.hpp"

namespace iogate {

class IncidentCommand {
 public:
  static constexpr Seconds kDeadline{30};
  static constexpr std::size_t kMostWaiting = 100;

  /// `log` is called from any thread, by one at a time.
  explicit IncidentCommand(DetachedThreads threads, Seconds deadline = kDeadline,
                           std::function<void(std::string_view)> log = log_line);
  IncidentCommand(const IncidentCommand&) = delete;
  IncidentCommand& operator=(const IncidentCommand&) = delete;
  /// Ends the command that runs, and drops those that wait.
  ~IncidentCommand();

  /// Takes up the incidents that were open when the last monitor stopped, so that each still
  /// begins once and ends once.
  void resume(const Config& config);
  /// Call it with each record of the history. `users` is null if jobs are not measured.
  void take(const Config& config, const Status& record, const HeavyUsers* users);

 private:
  class Queue;

  DetachedThreads threads_;
  IncidentDetector detector_;
  std::shared_ptr<Queue> queue_;
};

}  // namespace iogate
