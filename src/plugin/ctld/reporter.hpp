#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "common/util/log.hpp"
#include "gate/queue/engine.hpp"

#include "plugin/ctld/state_dir_thread.hpp"

namespace iogate::ctld {

/// Passes the engine's status on to scontrol, StateDir and slurmctld's log. Any thread may call
/// json(); the rest is for the sweeper's.
class Reporter {
 public:
  struct Report {
    Status status;
    std::optional<PrivateStatus> private_status;
  };

  Reporter();

  /// Needs the job lock. Empty until the engine's first sweep has finished.
  static std::optional<Report> take(const Engine& engine, bool with_private_status);
  /// Adds one hold of the controller's locks to the counters.
  void count(Seconds held, bool finished_sweep);
  /// `state_dir` may be null.
  void publish(Report report, std::string problem, StateDirThread* state_dir);
  void publish_failure(const char* cause, StateDirThread* state_dir);

  /// Logs what has changed.
  void log(Time now);
  /// Has the next status logged in full.
  void forget_logged();

  std::string json() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Status> status_;

  std::shared_ptr<const PrivateStatus> private_status_;
  std::uint64_t sweeps_ = 0;
  Seconds lock_time_{0};
  Seconds longest_lock_{0};
  Log log_;
  std::shared_ptr<const Status> logged_;
  /// `log_` does not know of a problem that was logged, so it would not log its end.
  bool forgot_problem_ = false;
  Time next_log_;
};

}  // namespace iogate::ctld
