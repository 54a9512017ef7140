#pragma once

// What a step did between two samples, by place. The meters of files and of sockets fill it in.

#include <map>

#include "common/service/messages.hpp"
#include "node/traffic/byte_shares.hpp"

namespace iogate::node {

struct Tally {
  Time end;
  /// The time in which the step could run, and that in which it could not.
  Seconds length{0};
  Seconds paused{0};
  std::map<Place, service::Traffic> by_place{};
  /// The part of that which was read through mappings, and is in no counter that outlives a
  /// process.
  std::map<Place, double> mapped_bytes{};
  /// The bytes of each process.
  std::map<pid_t, ByteShares> shares{};

  /// One stream, open for `seconds`. `metadata` is the part of it, from 0 to 1, that moved no data.
  void add_wait(const Place& place, double metadata, double seconds, double requests);
  void add_bytes(const Place& place, Purpose way, double bytes);
  void add_bytes(pid_t pid, const Place& place, Purpose way, Basis basis, double bytes);
};

}  // namespace iogate::node
