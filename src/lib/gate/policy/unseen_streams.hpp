#pragma once

#include <map>

#include "common/util/time.hpp"

namespace iogate {

/// The changes in one SE's streams that its monitor cannot have seen yet.
class UnseenStreams {
 public:
  /// A job that starts may open all its `streams` at once.
  void start(double streams, Time at) { add(streams, at); }
  /// Once the monitor has seen a job, it is taken to hold its average, which is `slots`.
  void end(double streams, double slots, Time started_at, Time at) {
    if (changes_.contains(started_at)) add(slots - streams, started_at);
    add(-slots, at);
  }
  /// A reading shows all that happened before `time`.
  void seen_until(Time time) {
    while (!changes_.empty() && changes_.begin()->first < time) {
      total_ -= changes_.extract(changes_.begin()).mapped();
    }
    if (changes_.empty()) total_ = 0;
  }

  double total() const { return total_; }

 private:
  void add(double streams, Time at) {
    changes_[at] += streams;
    total_ += streams;
  }

  std::map<Time, double> changes_;
  double total_ = 0;
};

}  // namespace iogate
