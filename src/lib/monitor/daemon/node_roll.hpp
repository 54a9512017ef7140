#pragma once

// Calls the roll of the nodes. One that runs a batch job must soon report it.

#include <map>
#include <string>

#include "common/service/messages.hpp"
#include "common/state/coverage.hpp"
#include "common/state/runs.hpp"

namespace iogate {

class NodeRoll {
 public:
  /// The job service's counters of connections that came to nothing.
  struct Failures {
    std::uint64_t refusals = 0;
    std::uint64_t distrusts = 0;
  };

  /// For the gate's word on a start or an end.
  void take(const Run& run, WallTime now);
  void take(const service::StepUsage& report, WallTime now);
  /// For a new configuration, which may name them.
  void forget_mounts() { unnamed_mounts_.clear(); }
  /// A node has `patience` for its first report.
  Coverage coverage(const Failures& failures, Seconds patience, WallTime now);

 private:
  struct Node {
    WallTime heard = WallTime::min();
    /// When the latest job began that it has not reported.
    WallTime missed = WallTime::min();
  };
  struct Awaited {
    std::string node;
    WallTime since;
  };

  std::string cause(const Failures& failures, WallTime since, WallTime now);

  std::map<std::string, Node> nodes_;
  /// By job.
  std::map<std::uint32_t, Awaited> awaited_;
  /// When each was last used.
  std::map<std::string, WallTime> unnamed_mounts_;
  Failures failures_;
  WallTime refused_ = WallTime::min();
  WallTime distrusted_ = WallTime::min();
  /// Jobs that began before this monitor may have reported to the one before.
  WallTime began_ = wall_now();
};

}  // namespace iogate
