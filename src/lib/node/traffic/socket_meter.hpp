#pragma once

// Measures a step's TCP connections. Those with both ends in the step are left out.

#include "node/proc/sockets.hpp"
#include "node/traffic/tally.hpp"

namespace iogate::node {

/// Which of a step's TCP connections may be taken for storage.
enum class Peers { kNone, kNamedInHosts, kAll };

class SocketMeter {
 public:
  explicit SocketMeter(Peers peers) : peers_(peers) {}

  /// `map` may be null.
  void sample(const std::vector<Process>& processes, const traffic::StorageMap* map, Tally& tally);

 private:
  Peers peers_;
  SocketReader reader_;
  std::map<ino_t, traffic::TcpStream> connections_;
};

}  // namespace iogate::node
