#pragma once

// The state of TCP connections, from the kernel's socket diagnostics.

#include <linux/inet_diag.h>
#include <sys/types.h>

#include <map>
#include <set>

#include "common/service/storage_map.hpp"
#include "common/util/file.hpp"
#include "node/traffic/tcp_stream.hpp"

namespace iogate::node {

/// The name in ps of the process that holds a transfer's slots. Its connection is no storage.
inline constexpr const char* kSlotHolderName = "iogate-slot";

struct Socket {
  traffic::Peer local;
  traffic::Peer remote;
  traffic::TcpState state;
  /// What finds it in the kernel without a search.
  std::uint8_t family = 0;
  inet_diag_sockid id{};
};

/// Asks the kernel's socket diagnostics about a step's TCP connections.
class SocketReader {
 public:
  /// Those of these inodes that are connections in this network namespace.
  const std::map<ino_t, Socket>& read(const std::set<ino_t>& inodes);

 private:
  /// About one socket, or without an `id` about all of a family. Keeps the `wanted` answers.
  void ask(std::uint8_t family, const inet_diag_sockid* id, const std::set<ino_t>& wanted);

  Descriptor kernel_;
  std::map<ino_t, Socket> sockets_;
  /// For how many samples each of the other inodes has been open.
  std::map<ino_t, unsigned> strangers_;
};

}  // namespace iogate::node
