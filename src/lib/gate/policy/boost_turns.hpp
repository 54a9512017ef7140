#pragma once

#include <algorithm>

namespace iogate {

/// Keeps the IO boost from starving other jobs. Once boosted jobs have overtaken waiting ones for
/// twice the cluster's CPUs, the boost pauses until a quarter of the starts have gone by the
/// scheduler's own order.
class BoostTurns {
 public:
  bool allowed() const { return !paused_; }

  /// `overtook` says that the job was boosted while a job without a boost waited for nodes.
  void note_start(double cpus, bool overtook, double cluster_cpus) {
    constexpr double kRepayment = 3;
    debt_ = std::max(0.0, debt_ + (overtook ? cpus : -kRepayment * cpus));
    paused_ = debt_ >= (paused_ ? 1 : 2) * cluster_cpus;
  }

  /// Nobody is left waiting, so nothing is owed.
  void forgive() { *this = {}; }

 private:
  double debt_ = 0;
  bool paused_ = false;
};

}  // namespace iogate
