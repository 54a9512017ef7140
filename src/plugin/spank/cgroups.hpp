#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cgroup/access.hpp"

namespace iogate::node {

/// The freezer of one step's tasks, v1 or v2. slurmstepd is outside it.
class Freezer {
 public:
  explicit Freezer(cgroups::Group group) : group_(std::move(group)) {}

  /// Whether anyone has asked this very group to freeze. False once it is gone.
  bool is_frozen() const;
  /// Throws Error on failure.
  void set_frozen(bool frozen) const;

 private:
  bool is_v1() const { return group_.controller == "freezer"; }

  cgroups::Group group_;
};

/// The cgroups that hold one step and nothing else, in any hierarchy, v1 or v2. The counters of a
/// group that is shared with other jobs are never used.
class StepCgroups {
 public:
  /// `step` is as in Slurm's folder names: a number, "batch" or "interactive".
  StepCgroups(std::uint32_t job, const std::string& step);

  /// Looks where a task of the step is. Groups that were found earlier are kept.
  void locate(pid_t task);

  std::optional<double> cpu_seconds() const;
  /// Block devices only.
  std::optional<double> io_bytes() const;
  /// The time for which all that could have run waited for IO. It needs v2 with PSI.
  std::optional<double> stall_seconds() const;
  /// The processes in the located tasks' own groups, among them any that have left their parents.
  std::vector<pid_t> members() const;
  /// Empty if Slurm has given the tasks no group that can be frozen.
  std::optional<Freezer> freezer() const;

  /// Weighs a task's block IO against other jobs'. Throws Error if the kernel offers no way to.
  void set_io_weight(pid_t task, int weight);
  /// Removes what set_io_weight() has made.
  void clean_up();

 private:
  struct Group {
    std::string step;
    std::string task;
  };

  std::optional<std::string> step_group(const std::string& path) const;
  std::optional<std::string> read(const std::string& controller, const char* file) const;
  std::string make_blkio_group(pid_t task);

  std::string job_name_;
  std::string step_name_;
  /// The mounted controllers.
  std::vector<std::string> mounted_;
  /// One of them that belongs to v2, if any does.
  std::string unified_;
  std::map<std::string, Group> groups_;
  std::optional<std::string> made_;
};

}  // namespace iogate::node
