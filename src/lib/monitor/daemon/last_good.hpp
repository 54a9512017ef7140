#pragma once

#include <array>
#include <optional>

#include "monitor/sources/source.hpp"

namespace iogate {

/// Lets each figure of a resource outlast failed polls, until it is StaleAfter old.
class LastGood {
 public:
  struct Rules {
    Seconds stale_after;
    /// Whether a poll has failed if it merely leaves out the throughput or the streams that earlier
    /// polls gave. One that leaves out the load always has.
    bool needs_traffic = false;
  };

  struct Result {
    /// It has the problem of the poll, and the time of its load or, without one, of its next
    /// figure.
    Reading reading;
    /// Whether any figure comes from an earlier poll.
    bool repeats = false;
  };

  /// Takes every poll, the same one any number of times, and fills in what it lacks.
  Result complete(const Reading& polled, const Rules& rules, Time now);
  /// The next poll may be of other sources, so it need not give the figures that are known now.
  void expect_other_figures() { other_figures_ = true; }

 private:
  struct Value {
    double value = 0;
    Time taken;
    int gaps = 0;
  };

  struct Figure {
    /// The last value that was passed on.
    std::optional<Value> latest;
    /// The last value to which as many sources contributed as to any other of late. The source that
    /// has failed since may be the busiest, so an estimate without it does not go under this.
    std::optional<Value> fullest;

    void add(const Value& polled);
    void forget_until(Time limit);
  };

  std::array<Figure, 3> figures_;
  bool other_figures_ = false;
};

}  // namespace iogate
