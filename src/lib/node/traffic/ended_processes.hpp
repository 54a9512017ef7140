#pragma once

// Accounts for what processes and threads did between their last sample, if they had any, and
// their end. The kernel hands their counters on to their parents, but not where the bytes went.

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

/// Where the bytes that some processes counted have gone.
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

class EndedProcesses {
 public:
  struct Use {
    double cpu_seconds = 0;
    std::vector<Moved> moved;
  };

  /// `before` is what this process's children had used when the step began.
  explicit EndedProcesses(const Counters& before) : expected_(before) {}

  /// Returns their use since the previous sample. `ended` is from EndedChildren, and `shares` has
  /// the bytes of the living processes in that time. All CPU time comes this way.
  Use sample(const std::vector<Process>& processes, const Counters& ended,
             const std::map<pid_t, ByteShares>& shares);

 private:
  struct Known {
    ByteShares shares;
    int samples = 0;
    /// What it has received from the network beyond what it has written.
    double unwritten = 0;
  };

  Counters count_unseen(const std::vector<Process>& processes, const Counters& ended);

  /// The sum of all counters at the previous sample, and by how much it fell short.
  Counters expected_;
  Counters shortfall_;
  std::map<pid_t, Known> living_;
  /// Those of the long processes that last ended after moving bytes, and the samples since then.
  ByteShares departed_;
  int departed_age_ = 0;
  /// Those of short processes and threads, which stand for the ones that no sample sees, and the
  /// samples since one was seen moving bytes.
  ByteShares brief_;
  int brief_age_ = 0;
};

}  // namespace iogate::node
