#pragma once

// Measures one step on this node, and keeps its totals for each SE.
//
// Amounts come from the kernel's counters. The kernel does not say whose they are, and forgets
// threads and sockets as they end, so the step is sampled while it runs.

#include <map>
#include <optional>
#include <vector>

#include "node/traffic/ended_processes.hpp"
#include "node/traffic/file_bytes.hpp"
#include "node/traffic/socket_meter.hpp"

namespace iogate::node {

/// The step's tasks must be children of this process.
class Meter {
 public:
  /// `before` is what this process's children had used when the step began.
  Meter(Time began, const Counters& before, Peers peers);

  /// What has been counted before the first call gets its owner then, and all keeps that owner.
  /// It asks the name service, and returns the names in Hosts that have no address.
  std::vector<std::string> use(std::vector<service::NodeSettings::Storage> storage);
  /// Reads these processes and their descendants. `paused` is the time since the previous sample
  /// for which they could not run.
  void sample(const std::vector<pid_t>& roots, Seconds paused);
  /// In place of a sample, for a step that the brake has paused: it still wants its streams.
  void skip_paused() { wall_ = steady_now() - began_; }
  /// The same for one that Slurm has suspended, which wants none.
  void skip_suspended();
  /// Call once, when the tasks have ended and been waited for.
  void finish(Time ended);

  /// All as of the latest sample.
  Seconds wall() const { return wall_; }
  double cpu_seconds() const { return cpu_seconds_; }
  std::vector<service::Traffic> traffic() const;
  /// See StepUsage.
  const std::vector<std::string>& unnamed_mounts() const { return unnamed_mounts_; }
  std::vector<pid_t> processes() const;
  bool is_stalled() const { return waits_.is_stalled(); }
  /// When the step was last seen using anything that may be storage.
  Time last_active() const { return last_active_; }

 private:
  Tally take_sample(const std::vector<pid_t>& roots, Time end, Seconds paused);
  void add(const Tally& tally);
  /// Moves what has been counted by place to the SEs, once they are known.
  void settle();
  void note_unnamed(const Place& place, const service::Traffic& done);

  const Time began_;
  Time sampled_ = began_;
  Time last_active_ = began_;
  Seconds wall_{0};
  std::optional<traffic::StorageMap> map_;

  ProcessTree tree_;
  EndedChildren children_;
  PlaceFinder places_;
  FileWaits waits_;
  FileBytes bytes_;
  SocketMeter sockets_;
  EndedProcesses ended_;

  /// That of the latest sample.
  Tally latest_;
  /// What has no owner yet, and the time that it covers.
  std::map<Place, service::Traffic> unsettled_;
  Seconds unsettled_time_{0};
  std::map<std::string, service::Traffic> by_storage_;
  /// By device: the use of file systems that are no SE's, as a part of what is worth a mention.
  std::map<std::string, double> unnamed_use_;
  std::vector<std::string> unnamed_mounts_;
  double cpu_seconds_ = 0;
};

}  // namespace iogate::node
