#pragma once

#include <atomic>
#include <mutex>

#include "plugin/ctld/sweeper.hpp"

namespace iogate::ctld {

/// Owns the gate's parts, and starts their threads when the controller takes charge.
class Runtime {
 public:
  static Runtime& instance();

  void attach(Role role);
  /// Needs the configuration read lock.
  void activate();
  /// As activate(), but only if slurm.conf has been read since.
  void reconfigured();
  /// For job_submit, which Slurm tells of no reconfigure. The other plugins make this needless.
  void notice_reconfigure();
  Roles roles();

  SiteLoader loader;
  RunLog runs;
  Reporter reporter;
  Sweeper sweeper{loader, runs, reporter};

 private:
  void start_threads();

  std::mutex mutex_;
  Roles roles_;
  std::atomic<bool> has_loaded_ = false;
  std::atomic<bool> has_threads_ = false;
  std::atomic<time_t> conf_read_at_ = 0;
};

}  // namespace iogate::ctld
