#pragma once

#include <cstdint>

#include "control/averager.hpp"
#include "util/json.hpp"

namespace iogate::control {

/// Slows the starts on one file if they are too fast for it. Readers that come faster than a file
/// serves them pile up and slow it further, so starts all but stop until the pile has gone.
class FileRateController {
 public:
  /// `usual` is the starts per poll at a pace of 1.
  explicit FileRateController(double usual) : usual_(usual) {}

  /// Takes each poll. `paced` is Usage::file_paced.
  void add(double throughput, double streams, std::uint64_t paced);
  /// A part of the usual rate.
  double pace() const;

  Json save() const { return pace_; }
  void restore(const Json& saved);

 private:
  struct Point {
    double throughput = 0;
    double streams = 0;
  };

  static constexpr double kFastestRecovery = 0.4;

  double usual_;
  double pace_ = 1;
  /// The part by which the pace grows in a poll.
  double recovery_ = kFastestRecovery;
  /// The polls that a pile still has in which to drain; 0 if there is none.
  int draining_ = 0;
  Point recent_;
  Point best_;
  Counter paced_;
  /// The part of the pace that starts have used of late.
  double use_ = 0;
};

}  // namespace iogate::control
