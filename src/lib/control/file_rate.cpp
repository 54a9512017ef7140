#include "control/file_rate.hpp"

#include <algorithm>

namespace iogate::control {
namespace {

constexpr double kLeastPace = 0.05;
constexpr double kDrainingPace = 0.01;
/// Streams that stay for so many polls are not a pile of readers.
constexpr int kLongestDrain = 120;
constexpr double kCut = 0.75;
/// With less of the pace in use, readers of one file are not the cause of a pile.
constexpr double kLeastUse = 0.1;

// Per poll:
constexpr double kSlowestRecovery = 0.003;
constexpr double kForgetting = 1.005;
constexpr double kBestFade = 0.998;
constexpr double kUseGain = 0.2;

}  // namespace

void FileRateController::add(double throughput, double streams, std::uint64_t paced) {
  const auto fresh = static_cast<double>(paced_.rise_to(paced));
  use_ += kUseGain * (fresh / (usual_ * pace_) - use_);
  recent_ = {(recent_.throughput + throughput) / 2, (recent_.streams + streams) / 2};
  best_.throughput *= kBestFade;
  if (draining_ > 0) {
    if (--draining_ == 0) best_ = recent_;
    if (streams <= 0.8 * best_.streams + 1) draining_ = 0;
    return;
  }
  if (recent_.throughput > 1.03 * best_.throughput) best_ = recent_;
  const bool piled = streams > 1.3 * best_.streams + 2 &&
                     throughput * best_.streams < 0.65 * best_.throughput * streams;
  if (piled && use_ > kLeastUse) {
    draining_ = kLongestDrain;
    pace_ = std::max(pace_ * kCut, kLeastPace);
    // One pile may be a chance bunch of launches. More in a row mean that the pace is too fast.
    recovery_ = std::max(recovery_ / 8, kSlowestRecovery);
  } else {
    pace_ = std::min(pace_ * (1 + recovery_), 1.0);
    recovery_ = std::min(recovery_ * kForgetting, kFastestRecovery);
  }
}

double FileRateController::pace() const { return draining_ > 0 ? kDrainingPace : pace_; }

void FileRateController::restore(const Json& saved) {
  pace_ = std::clamp(saved.number().value_or(1), kLeastPace, 1.0);
  if (pace_ < 1) recovery_ = kSlowestRecovery;
}

}  // namespace iogate::control
