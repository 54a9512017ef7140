#pragma once

#include <algorithm>

#include "common/util/time.hpp"

namespace iogate {

/// A token bucket that stores what is spent, so that it starts full and its size may change.
struct Bucket {
  double spent = 0;
  Time updated;

  double spent_at(Time now, double rate) const {
    return spent <= 0 ? 0 : std::max(0.0, spent - rate * std::max(0.0, (now - updated).count()));
  }
  /// A negative amount is a refund.
  void spend(double amount, Time now, double rate) {
    *this = {std::max(0.0, spent_at(now, rate) + amount), std::max(now, updated)};
  }
};

}  // namespace iogate
