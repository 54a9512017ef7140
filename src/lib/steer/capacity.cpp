#include "steer/capacity.hpp"

#include <algorithm>
#include <cmath>

namespace iogate::service {
namespace {

/// The weight of the latest poll. The estimate is steady while readings are under three polls late.
constexpr double kNewest = 1.0 / 3;
constexpr double kLeastLoad = 1e-6;

}  // namespace

void Capacity::observe(const Limits& limits, double high, double used, double wanted) {
  if (!limits.load) {
    *this = {};
    return;
  }
  mean_used_ = std::lerp(mean_used_, used, kNewest);
  mean_load_ = std::lerp(mean_load_, *limits.load, kNewest);
  const double estimate = std::max(mean_used_ * high / std::max(mean_load_, kLeastLoad), 1.0);
  calm_polls_ = !limits.load_blocks && wanted <= estimate ? calm_polls_ + 1 : 0;
  underused_polls_ = limits.state == LoadState::kUnderused ? underused_polls_ + 1 : 0;
  if (streams_ || limits.load_blocks) streams_ = estimate;
  // An admin has opened the SE, in spite of its load.
  const bool is_ignored = limits.state == LoadState::kOverloaded && !limits.load_blocks;
  if (is_ignored || std::max(calm_polls_, underused_polls_) >= kCalmPolls) streams_.reset();
}

}  // namespace iogate::service
