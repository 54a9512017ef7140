#include "monitor/steer/brake_trial.hpp"

#include <algorithm>
#include <utility>

namespace iogate::service {
namespace {

/// A load that differs by less than this factor may be the same one, with noise.
constexpr double kSame = 1.25;
/// A brake that works keeps the load within this of the optimum.
constexpr double kRegulated = 1.1;
/// While an overload outlasts all that the brake can do, the peak fades by this in each poll. So
/// proof that braking once helped is asked for again.
constexpr double kPeakFade = 0.95;
/// A rest is so many times as long as the trial before it.
constexpr int kRestPerTrial = 6;

}  // namespace

void BrakeTrial::observe(const Poll& poll) {
  const bool has_risen = poll.fill > kSame * peak_;
  const bool is_over = poll.fill >= kRegulated || (poll.fill > 1 && poll.is_at_floor);
  if (is_resting()) {
    // A load that rises as the jobs are let go was theirs after all.
    rest_left_ = has_risen || poll.fill <= 1 ? 0 : rest_left_ - 1;
    if (is_resting()) return;
  }
  const bool is_falling = poll.fill < std::exchange(latest_, poll.fill);
  const bool is_stuck = is_over && poll.is_at_floor && !is_falling;
  peak_ = std::max(poll.fill, is_stuck ? kPeakFade * peak_ : peak_);
  const bool is_vain = poll.has_cut && is_over && !has_risen && kSame * poll.fill >= peak_;
  vain_polls_ = is_vain ? vain_polls_ + 1 : 0;
  if (vain_polls_ < poll.patience) return;
  vain_polls_ = 0;
  peak_ = poll.fill;
  rest_left_ = kRestPerTrial * poll.patience;
}

}  // namespace iogate::service
