#pragma once

#include <map>

#include "common/service/storage_map.hpp"
#include "node/traffic/tcp_stream.hpp"

namespace iogate::node {

/// What a step did in one interval, by whose traffic it was.
struct Tally {
  std::map<traffic::Owner, traffic::Activity> by_owner;

  void add(const traffic::Owner& owner, const traffic::Activity& activity) {
    traffic::Activity& sum = by_owner[owner];
    sum.read_bytes += activity.read_bytes;
    sum.written_bytes += activity.written_bytes;
    sum.streams += activity.streams;
    sum.waiting = sum.waiting || activity.waiting;
  }
};

}  // namespace iogate::node
