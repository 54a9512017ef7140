#include "tools/transfer/progress.hpp"

#include <algorithm>
#include <utility>

namespace iogate::transfer {
namespace {

using service::Progress;

/// In bytes a second. Healthy storage serves a stream hundreds of times as fast.
constexpr double kLeastPace = 64e3;
/// A slow command that does not wait for the storage may be polling for another's result.
constexpr Seconds kBlockedAfter{10};
/// One that trickles along has shown its pace. One that is still may be about to begin.
constexpr Seconds kTrickleIdleAfter{20};
constexpr Seconds kIdleAfter{60};

constexpr Seconds kShortestGap{0.1};
constexpr Seconds kLongestGap{2};

}  // namespace

Progress ProgressJudge::observe(const CommandSample& sample, Time now) {
  const bool has_moved = sample.bytes != std::exchange(last_bytes_, sample.bytes);
  if (has_moved) moved_at_ = now;
  if (sample.waits_in_file_system || sample.waits_for_server) storage_at_ = now;
  // After a long rest, a few seconds' worth shows that the command is back at work.
  const Seconds span = std::min(now - fast_at_, kBlockedAfter);
  if (sample.bytes - bytes_then_ >= kLeastPace * span.count() && has_moved) {
    fast_at_ = now;
    bytes_then_ = sample.bytes;
  } else if (now - fast_at_ > kBlockedAfter) {
    bytes_then_ = std::min(bytes_then_ + kLeastPace * (now - sampled_at_).count(), sample.bytes);
  }
  sampled_at_ = now;

  const Seconds slow_by_itself = now - std::max(fast_at_, storage_at_);
  const bool trickles = now - moved_at_ < kBlockedAfter;
  latest_ = Progress::kBusy;
  if (now - fast_at_ >= kIdleAfter || (trickles && slow_by_itself >= kTrickleIdleAfter)) {
    latest_ = Progress::kIdle;
  } else if (slow_by_itself >= kBlockedAfter ||
             (sample.waits_for_peer && !sample.waits_in_file_system && !has_moved)) {
    latest_ = Progress::kBlocked;
  }
  return latest_;
}

Seconds ProgressJudge::next_gap(Time now) const {
  // While it counts as blocked, its job may begin one transfer after another.
  const Seconds longest = latest_ == Progress::kBusy ? kLongestGap : kLongestGap / 4;
  return std::clamp((now - began_) / 4, kShortestGap, longest);
}

}  // namespace iogate::transfer
