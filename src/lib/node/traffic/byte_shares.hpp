#pragma once

// Where the bytes that some processes counted have gone, as a guide to those of others.

#include <map>
#include <tuple>
#include <vector>

#include "node/traffic/places.hpp"

namespace iogate::node {

/// What a wait was for. The first two also tell which way bytes went.
enum Purpose : std::size_t { kIn, kOut, kMetadata };

/// Which of a process's counters has counted some bytes.
enum class Basis { kCalls, kFileSystem, kNetwork };

struct Moved {
  Place place;
  Purpose way = kIn;
  double bytes = 0;
};

/// Leaves out the small calls that a program makes as it starts, whatever it goes on to do.
double data_bytes(const Counters& counters);

class ByteShares {
 public:
  void add_counters(const Counters& added) { counters_ += added; }
  /// For bytes that are among the counters.
  void add(const Place& place, Purpose way, Basis basis, double bytes);
  /// For those of a call that has yet to return.
  void expect(const Place& place, Purpose way, Basis basis, double bytes);
  void merge(const ByteShares& other);
  /// Makes all that is known weigh less against what comes later.
  void fade();
  bool has_places() const { return !bytes_.empty(); }
  /// Otherwise these processes were seen only starting, which says nothing about where bytes go.
  bool is_telling() const;
  const Counters& counters() const { return counters_; }
  /// All that add() has been told has come from the network.
  double received() const { return received_; }
  ByteShares of_file_systems() const;
  /// Shares out further counters in the same way. No share is more than its known bytes, unless
  /// `unbounded` has it too. `unwritten` is what has been counted as it came from the network, and
  /// may be among the bytes that are written now.
  std::vector<Moved> share_out(const Counters& added, const ByteShares& unbounded,
                               double unwritten) const;

 private:
  static double count(const Counters& counters, Purpose way, Basis basis, double unwritten = 0);

  Counters counters_;
  std::map<std::tuple<Place, Purpose, Basis>, double> bytes_;
  double received_ = 0;
};

}  // namespace iogate::node
