#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "plugin/ctld/reporter.hpp"
#include "plugin/ctld/site_loader.hpp"
#include "plugin/ctld/slurm_host.hpp"
#include "plugin/ctld/state_dir_thread.hpp"
#include "plugin/ctld/time_keeper.hpp"

namespace iogate::ctld {

/// The one thread of iogate's that takes slurmctld's locks. It gives the engine its inputs, runs
/// its sweeps and gives time back. It does no IO, so a hung disk only makes the load unknown.
class Sweeper {
 public:
  Sweeper(const SiteLoader& loader, RunLog& runs, Reporter& reporter);

  /// The controller's jobs and nodes may all be new, so the engine is made afresh.
  void restart(Roles roles);
  void request(Urgency urgency);
  /// The thread's step.
  void work();

  /// Needs the job lock. Null from restart() until the thread has made the new one.
  SlurmHost* host() { return is_restarting() ? nullptr : host_.get(); }
  /// Needs the job lock. The last engine's stand until there is a new one.
  const Costs* costs() const { return host_ ? host_->engine().costs() : nullptr; }
  /// False while sweeps keep failing, or never begin.
  bool is_working() const;
  TimeKeeper& time_keeper() { return time_keeper_; }

 private:
  bool is_restarting() const { return restarted_at_.load() != Time::max(); }
  /// Returns whether a slice of a sweep is due.
  bool wait(bool has_host);
  void step();
  void follow_state_dir(const Setup& setup);
  bool is_ready_to_rebuild(const Setup& setup);
  void work_under_lock(const std::shared_ptr<const Setup>& setup, bool rebuilds, bool sweeps);
  void keep_time();
  std::unique_ptr<SlurmHost> make_host(const Setup& setup);
  std::string problem(const Setup& setup) const;
  void fail(const char* cause);

  const SiteLoader& loader_;
  RunLog& runs_;
  Reporter& reporter_;
  std::atomic<Time> restarted_at_ = Time::max();
  std::atomic<int> failures_ = 0;

  /// Guards what the thread and the hooks exchange. Nothing is locked while it is held.
  mutable std::mutex mutex_;
  std::condition_variable alarm_;
  SweepTimer timer_;
  Roles roles_;

  /// Guarded by the job lock.
  std::unique_ptr<SlurmHost> host_;
  TimeKeeper time_keeper_;

  // The thread's own.
  std::shared_ptr<StateDirThread> state_dir_;
  /// What `host_` was made from, and what it was last given.
  std::shared_ptr<const Setup> setup_;
  std::shared_ptr<const Inputs> inputs_;
  Time next_update_;
  Time rebuild_wanted_at_ = Time::max();
};

}  // namespace iogate::ctld
