#pragma once

#include <map>
#include <vector>

#include "common/service/messages.hpp"
#include "monitor/usage/measurement.hpp"
#include "node/proc/processes.hpp"
#include "plugin/spank/cgroups.hpp"
#include "plugin/spank/file_meter.hpp"
#include "plugin/spank/socket_meter.hpp"

namespace iogate::node {

/// Measures one step on this node. The kernel forgets sockets, killed processes and cgroups as
/// they end, so it is sampled while the step runs.
class Meter {
 public:
  /// Call in slurmstepd, before it starts the tasks.
  Meter(StepCgroups cgroups, Peers peers);

  /// It applies from the next sample. What has been counted keeps its owner.
  void use(traffic::StorageMap map, double stream_rate);
  void add_task(pid_t task);
  /// After the last task it takes a last sample.
  void remove_task(pid_t task);
  /// Does nothing while there is no task. `paused` is the time since the previous sample for which
  /// the step could not run.
  void sample(Seconds paused);
  /// For a step that is paused: it still wants the streams that it had.
  void repeat_sample();
  bool has_tasks() const { return !tasks_.empty(); }
  /// Whether a task reads from a terminal.
  bool has_terminal() const;
  /// Every process of the step that is known.
  std::vector<pid_t> processes() const;

  /// All as of the latest sample.
  Seconds wall() const { return sampled_ - started_; }
  std::vector<service::Traffic> traffic() const;
  Measurement result() const;

  StepCgroups& cgroups() { return cgroups_; }

 private:
  void take_sample(Seconds paused);
  std::vector<pid_t> roots() const;
  void count_traffic(const Tally& tally, Seconds length);
  /// Returns what living processes with an open file have read since the previous sample.
  double count_reads(const std::vector<Process>& processes, double bytes);

  StepCgroups cgroups_;
  ProcessTree tree_;
  SocketMeter sockets_;
  FileMeter files_;
  traffic::StorageMap map_;
  double stream_rate_;
  pid_t stepd_;
  std::vector<pid_t> tasks_;
  Time started_ = steady_now();
  /// When the totals were last brought up to date, and when the processes were last read.
  Time sampled_ = started_;
  Time read_at_ = started_;

  /// That of the latest sample.
  Tally tally_;
  std::map<std::string, service::Traffic> by_storage_;
  StorageUse on_storage_;

  /// What slurmstepd's children had used before the first task, and when a task last ended.
  Counters before_;
  Counters ended_;
  bool task_has_ended_ = false;
  Counters totals_;
  Counters ahead_;
  /// The part of the previous interval's reads that came from no storage.
  double made_up_share_ = 0;
  double file_reads_ = 0;
  Seconds waited_{0};
  std::optional<double> cgroup_cpu_, cgroup_bytes_, cgroup_stall_;
};

}  // namespace iogate::node
