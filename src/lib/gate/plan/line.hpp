#pragma once

#include "gate/policy/gate.hpp"

namespace iogate {

/// Numbers the jobs that one resource holds, and estimates when each will start.
class Line {
 public:
  /// Call it in the order in which they will leave. `tasks` wait, of `slots` each.
  Place add(const Gate& gate, const Waiting& job, const Verdict& refusal, double slots,
            std::uint32_t tasks, Time now, WallTime wall);

 private:
  std::uint32_t jobs_ = 0;
  double slots_ = 0;
};

}  // namespace iogate
