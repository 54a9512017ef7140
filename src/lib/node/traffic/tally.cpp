#include "node/traffic/tally.hpp"

#include <algorithm>

namespace iogate::node {

void Tally::add_wait(const Place& place, double metadata, double seconds, double requests) {
  if (seconds <= 0 && requests <= 0) return;
  service::Traffic& sum = by_place[place];
  sum.stream_seconds += seconds;
  sum.requests += requests;
  // Streams are taken to be independent: two that are open half of the time leave a quarter free.
  sum.wait_seconds += (length.count() - sum.wait_seconds) * std::min(seconds / length.count(), 1.0);
  sum.metadata_seconds += metadata * seconds;
  sum.metadata_requests += metadata * requests;
}

void Tally::add_bytes(const Place& place, Purpose way, double bytes) {
  if (bytes <= 0) return;
  service::Traffic& sum = by_place[place];
  (way == kIn ? sum.read_bytes : sum.written_bytes) += bytes;
}

void Tally::add_bytes(pid_t pid, const Place& place, Purpose way, Basis basis, double bytes) {
  add_bytes(place, way, bytes);
  shares[pid].add(place, way, basis, bytes);
}

}  // namespace iogate::node
