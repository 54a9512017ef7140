#pragma once

// Accounts for what processes and threads did between their last sample, if they had any, and
// their end. The kernel hands their counters on to their parents, but not where the bytes went.

#include <map>
#include <vector>

#include "node/traffic/byte_shares.hpp"

namespace iogate::node {

/// The short processes and threads that samples have seen. They stand for the ones that none sees.
class BriefProcesses {
 public:
  void see(const ByteShares& process);
  /// For a guide that is no short process, and so takes no weight from those.
  void see_also(const ByteShares& guide) { latest_.merge(guide); }
  /// Call after each sample's sightings. `unseen` is what ended processes have added.
  void end_sample(const Counters& unseen);
  const ByteShares& shares() const { return shares_; }

 private:
  ByteShares shares_;
  ByteShares latest_;
  bool has_seen_ = false;
  /// The samples since one was seen moving bytes.
  double age_ = 0;
  /// About the most data that ended processes have lately added to a sample.
  double usual_bytes_ = 0;
};

class EndedProcesses {
 public:
  struct Use {
    double cpu_seconds = 0;
    std::vector<Moved> moved;
  };

  /// `before` is what this process's children had used when the step began.
  explicit EndedProcesses(const Counters& before) : expected_(before) {}

  /// Returns their use since the previous sample. `ended` is from EndedChildren, and `shares` has
  /// the bytes of the living processes in that time. All CPU time comes this way.
  Use sample(const std::vector<Process>& processes, const Counters& ended,
             const std::map<pid_t, ByteShares>& shares);

 private:
  struct Known {
    ByteShares shares;
    int samples = 0;
    /// What it has received from the network beyond what it has written.
    double unwritten = 0;
  };

  Counters count_unseen(const std::vector<Process>& processes, const Counters& ended);

  /// The sum of all counters at the previous sample, and by how much it fell short.
  Counters expected_;
  Counters shortfall_;
  std::map<pid_t, Known> living_;
  /// Those of the long processes that last ended after moving bytes, and the samples since then.
  ByteShares departed_;
  int departed_age_ = 0;
  BriefProcesses brief_;
};

}  // namespace iogate::node
