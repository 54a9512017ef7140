#pragma once

#include <array>
#include <deque>
#include <optional>

#include "common/util/time.hpp"

namespace iogate::control {

/// The change over the mean of both values: from -2 to 2, and 0 if both are 0.
inline double change(double from, double to) {
  return from + to > 0 ? 2 * (to - from) / (from + to) : 0;
}

/// Learns how much one figure scatters from one reading to the next.
class Scatter {
 public:
  void add(double value);
  /// The relative standard deviation of one reading.
  double get() const { return scatter_; }

 private:
  std::optional<double> last_;
  double scatter_ = 0.1;
};

/// Sets each reading beside the slots that were in use when it was taken. The delay is the one at
/// which their swings agree best.
class Lag {
 public:
  struct Past {
    Time time;
    double slots = 0;
    double swing = 0;
  };

  /// In readings. A monitor that averages over a minute and is scraped once a minute fits.
  static constexpr std::size_t kLongest = 32;

  explicit Lag(std::optional<std::size_t> known = std::nullopt);

  Past add(double slots, double reading, Time now, std::size_t least);
  std::size_t readings() const;

 private:
  /// The newest comes first.
  std::deque<Past> past_;
  std::array<double, kLongest> agreement_{};
  double usual_slots_ = 0;
  double usual_reading_ = 0;
};

}  // namespace iogate::control
