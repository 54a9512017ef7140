#pragma once

#include <sys/types.h>

#include <array>

#include "node/proc/processes.hpp"
#include "node/proc/sockets.hpp"
#include "tools/transfer/progress.hpp"

namespace iogate::transfer {

/// Looks at what a command and its children move, through files, pipes and TCP, and what they wait
/// for.
class CommandWatch {
 public:
  CommandSample sample(pid_t command);

 private:
  node::ProcessTree processes_;
  node::SocketReader sockets_;
  /// By the way that they were counted: read, written, fetched and over TCP.
  std::array<double, 4> counted_{};
  double bytes_ = 0;
};

}  // namespace iogate::transfer
