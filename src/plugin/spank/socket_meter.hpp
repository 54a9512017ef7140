#pragma once

#include <optional>

#include "node/proc/processes.hpp"
#include "node/proc/sockets.hpp"
#include "plugin/spank/tally.hpp"

namespace iogate::node {

/// Which of a step's TCP connections may be taken for storage.
enum class Peers { kNone, kNamedInHosts, kAll };

/// Measures a step's TCP connections. Those with both ends in the step are left out.
class SocketMeter {
 public:
  explicit SocketMeter(Peers peers) : peers_(peers) {}

  /// `unseen` is what processes did that have ended since the previous sample.
  void sample(const traffic::Interval& interval, const std::vector<Process>& processes,
              const Counters& unseen, const traffic::StorageMap& map, Tally& tally);
  /// All that the connections that may be storage have carried.
  double bytes() const { return bytes_; }

 private:
  struct Connection {
    traffic::TcpStream stream;
    traffic::Owner owner;
  };

  void note_turnover(const traffic::Owner& owner);
  traffic::Owner owner_of(const Socket& socket, const traffic::TcpStream& stream,
                          const traffic::StorageMap& map) const;

  Peers peers_;
  SocketReader reader_;
  std::map<ino_t, Connection> connections_;
  double bytes_ = 0;
  /// Whose connection last began or ended, and how many samples ago.
  traffic::Owner turnover_owner_;
  std::optional<int> turnover_age_;
};

}  // namespace iogate::node
