#pragma once

#include <map>
#include <vector>

#include "plugin/spank/cgroups.hpp"
#include "plugin/spank/processes.hpp"
#include "usage/measurement.hpp"

namespace iogate::node {

/// Measures one step on this node. The kernel forgets sockets, killed processes and cgroups as
/// they end, so it is sampled while the step runs.
class Meter {
 public:
  /// Call in slurmstepd, before it starts the tasks. `watch_sockets` is whether TCP traffic may be
  /// taken for storage traffic.
  Meter(StepCgroups cgroups, bool watch_sockets);

  void add_task(pid_t task);
  /// Returns whether it was the last.
  bool remove_task(pid_t task);
  void sample();
  /// As of the latest sample.
  Measurement result() const;

  StepCgroups& cgroups() { return cgroups_; }

 private:
  std::vector<pid_t> roots() const;
  /// Returns what living processes with an open file have read since the previous sample.
  double count_reads(const std::vector<Process>& processes, double bytes);
  /// Returns the bytes since the previous sample.
  double count_traffic(const std::vector<Process>& processes);

  StepCgroups cgroups_;
  bool watch_sockets_;
  pid_t stepd_;
  std::vector<pid_t> tasks_;
  Time started_ = steady_now();
  Time sampled_ = started_;

  /// What slurmstepd's other children had used before the first task.
  Counters before_;
  Counters totals_;
  std::map<pid_t, double> read_by_process_;
  /// The part of the previous interval's reads that came from no storage.
  double made_up_share_ = 0;
  double file_reads_ = 0;
  std::map<ino_t, double> bytes_by_socket_;
  double traffic_ = 0;
  Seconds waited_{0};
  std::optional<double> cgroup_cpu_, cgroup_bytes_, cgroup_stall_;
};

}  // namespace iogate::node
