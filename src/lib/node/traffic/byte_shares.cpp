#include "node/traffic/byte_shares.hpp"

#include <algorithm>

#include "node/traffic/tcp_stream.hpp"

namespace iogate::node {

double data_bytes(const Counters& counters) {
  constexpr double kSmallCall = 1 << 10;
  const double read = std::max(counters.read - kSmallCall * counters.reads, 0.0);
  const double written = std::max(counters.written - kSmallCall * counters.writes, 0.0);
  return std::max({read, written, counters.fetched, counters.stored});
}

double ByteShares::count(const Counters& counters, Purpose way, Basis basis, double unwritten) {
  // The kernel does not count recv() and send(), but a copy writes what it receives, and reads what
  // it sends. A program that writes little is no copy.
  constexpr double kLittle = 0.125;
  if (basis == Basis::kNetwork) {
    const bool copies = way == kIn && counters.written >= kLittle * counters.read;
    return copies ? std::max(counters.written - unwritten, 0.0) : counters.read;
  }
  if (basis == Basis::kCalls) return way == kIn ? counters.read : counters.written;
  return way == kIn ? counters.fetched : counters.stored;
}

void ByteShares::add(const Place& place, Purpose way, Basis basis, double bytes) {
  if (bytes > 0) bytes_[{place, way, basis}] += bytes;
  if (basis == Basis::kNetwork && way == kIn) received_ += bytes;
}

void ByteShares::expect(const Place& place, Purpose way, Basis basis, double bytes) {
  bytes_[{place, way, basis}] += bytes;
  if (basis == Basis::kFileSystem) {
    (way == kIn ? counters_.fetched : counters_.stored) += bytes;
    return;
  }
  if (way == kIn || basis == Basis::kNetwork) counters_.read += bytes;
  if (way == kOut || basis == Basis::kNetwork) counters_.written += bytes;
}

void ByteShares::merge(const ByteShares& other) {
  counters_ += other.counters_;
  for (const auto& [key, bytes] : other.bytes_) bytes_[key] += bytes;
}

bool ByteShares::is_telling() const {
  const auto is_shared = [](const auto& entry) { return !std::get<Place>(entry.first).is_local; };
  return data_bytes(counters_) >= traffic::kBulkBytes || std::ranges::any_of(bytes_, is_shared);
}

ByteShares ByteShares::of_file_systems() const {
  ByteShares part;
  part.counters_ = {.fetched = counters_.fetched, .stored = counters_.stored};
  for (const auto& [key, bytes] : bytes_) {
    if (std::get<Basis>(key) == Basis::kFileSystem) part.bytes_[key] = bytes;
  }
  return part;
}

void ByteShares::fade() {
  constexpr double kKept = 0.75;
  for (double* figure : {&counters_.read, &counters_.written, &counters_.fetched, &counters_.stored,
                         &counters_.reads, &counters_.writes})
    *figure *= kKept;
  for (auto& [key, bytes] : bytes_) bytes *= kKept;
  std::erase_if(bytes_, [](const auto& entry) { return entry.second < 1; });
}

std::vector<Moved> ByteShares::share_out(const Counters& added, const ByteShares& unbounded,
                                         double unwritten) const {
  std::vector<Moved> moved;
  for (const auto& [key, bytes] : bytes_) {
    const auto& [place, way, basis] = key;
    const double times =
        count(added, way, basis, unwritten) / std::max(bytes, count(counters_, way, basis));
    moved.push_back(
        {place, way, bytes * (unbounded.bytes_.contains(key) ? times : std::min(times, 1.0))});
  }
  return moved;
}

}  // namespace iogate::node
