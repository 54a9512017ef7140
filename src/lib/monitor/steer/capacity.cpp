#include "monitor/steer/capacity.hpp"

#include <algorithm>
#include <cmath>

namespace iogate::service {
namespace {

/// The weight of the latest poll. The estimate is steady while readings are under three polls late.
constexpr double kNewest = 1.0 / 3;
/// It takes about ten readings to tell how much of the time an SE is overloaded.
constexpr double kNewestIfLumpy = 0.1;
/// After so many polls of low load a collapse has drained, and its readings no longer count.
constexpr int kDrainedPolls = 3;
constexpr double kLeastFill = 1e-6;
constexpr double kLeastOfBest = 0.9;

}  // namespace

void Capacity::observe(const Limits& limits, double used, double wanted, bool is_lumpy) {
  if (!limits.occupancy) {
    *this = {};
    return;
  }
  const double fill = limits.occupancy->fill;
  // Transfers that fill their slots hold no jobs, but they give way too if the SE is well past its
  // optimum.
  const bool is_over = limits.load_blocks() || fill >= kOverfull;
  const bool is_underused = limits.state == LoadState::kUnderused && !is_over && !is_lumpy;
  underused_polls_ = is_underused ? underused_polls_ + 1 : 0;
  const bool starts_afresh = streams_ && is_underused && underused_polls_ % kDrainedPolls == 0;
  const double newest = starts_afresh ? 1 : (is_lumpy ? kNewestIfLumpy : kNewest);
  mean_used_ = std::lerp(mean_used_, used, newest);
  mean_fill_ = std::lerp(mean_fill_, fill, newest);
  const double estimate = std::max(mean_used_ / std::max(mean_fill_, kLeastFill), 1.0);
  calm_polls_ = !is_over && wanted <= estimate ? calm_polls_ + 1 : 0;
  if (streams_ || is_over)
    streams_ = is_lumpy ? std::min(estimate, std::max(limits.budget, 1.0)) : estimate;
  // What paused jobs had asked for is served for seconds more, and is no reason to cut further.
  if (const std::optional<double> best = limits.occupancy->best; best && streams_)
    streams_ = std::max(std::clamp(*streams_, kLeastOfBest * *best, *best), 1.0);
  if (calm_polls_ >= kCalmPolls) streams_.reset();
}

}  // namespace iogate::service
