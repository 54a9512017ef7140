#pragma once

// The node plugin's end of iogate-brake.

#include <optional>
#include <string>

#include "common/util/file.hpp"
#include "common/util/time.hpp"
#include "node/cgroup/cpu_quota.hpp"

namespace iogate::node {

/// The folders of the cgroup whose CPU quota stops one step's tasks. slurmstepd is outside it.
struct CpuGroup {
  std::string folder;
  /// That, or one below it, which takes processes.
  std::string leaf;
  /// Set if iogate has made the group.
  std::optional<std::string> parent{};
};

/// The program iogate-brake, which pauses one step and ends each pause by itself.
class BrakeProcess {
 public:
  /// Whether the program lies beside this plugin.
  static bool is_installed();

  /// Throws Error if it cannot be started.
  explicit BrakeProcess(const CpuGroup& group);
  BrakeProcess(const BrakeProcess&) = delete;
  BrakeProcess& operator=(const BrakeProcess&) = delete;
  /// Ends any pause, and gives the program a moment to leave the step's cgroups.
  ~BrakeProcess();

  /// Throws Error if the program has ended.
  void pause(Seconds length) const;
  /// It works even then.
  void resume() const;

 private:
  bool order(Seconds length) const;

  cgroups::CpuQuota quota_;
  Descriptor socket_;
};

}  // namespace iogate::node
