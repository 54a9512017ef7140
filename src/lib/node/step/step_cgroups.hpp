#pragma once

// The cgroups that hold one step and nothing else, in any hierarchy, v1 or v2.

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "node/cgroup/access.hpp"
#include "node/step/brake_process.hpp"

namespace iogate::node {

class StepCgroups {
 public:
  /// `step` is as in Slurm's folder names: a number, "batch" or "interactive".
  StepCgroups(std::uint32_t job, const std::string& step);

  /// Looks where a task of the step is. Groups that were found earlier are kept.
  void locate(pid_t task);

  /// As Slurm does to suspend a job.
  bool is_frozen() const;
  /// The processes in the located tasks' own groups, among them any that have left their parents.
  std::vector<pid_t> members() const;

  /// Whether cpu_group() can be expected to work.
  bool has_cpu_controller() const;
  /// Where Slurm has made the step no group with a CPU quota, this makes one below the group that
  /// its `processes` are in, and moves them there. Throws Error on failure.
  CpuGroup cpu_group(const std::vector<pid_t>& processes);

  /// Weighs a task's block IO against other jobs'. Throws Error if the kernel offers no way to.
  void set_io_weight(pid_t task, int weight);
  /// Removes what those two have made.
  void clean_up();

 private:
  struct Group {
    std::string step;
    std::string task;
  };

  std::optional<std::string> step_group(const std::string& path) const;
  std::optional<std::string> read(const std::string& controller, const char* file) const;
  /// The one that it makes in a v1 hierarchy, below the group that `task` is in.
  cgroups::Group own_group(const std::string& controller, pid_t task);
  std::string make_blkio_group(pid_t task);
  CpuGroup make_cpu_group(const std::vector<pid_t>& processes);

  std::string job_name_;
  std::string step_name_;
  /// The mounted controllers.
  std::vector<std::string> mounted_;
  /// One of them that belongs to v2, if any does.
  std::string unified_;
  std::map<std::string, Group> groups_;
  /// The paths of its own groups, by controller.
  std::map<std::string, std::string> made_;
  bool has_v1_cpu_ = false;
};

}  // namespace iogate::node
