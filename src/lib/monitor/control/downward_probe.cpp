#include "monitor/control/downward_probe.hpp"

#include <algorithm>

#include "common/state/room.hpp"

namespace iogate::control {
namespace {

constexpr double kPart = 0.5;
/// Long jobs make a long probe, since no job is stopped for it.
constexpr double kRestPerProbe = 8;
/// Without one stream fewer in this time, the rest may never end.
constexpr double kLongestStandstill = 12;

}  // namespace

void DownwardProbe::update(const slowdown::Felt& felt, double optimum, bool is_wanted,
                           double passed) {
  if (probe_) {
    probe_->length += passed;
    probe_->since_fewest += passed;
    if (felt.streams <= probe_->fewest - 1) {
      probe_->fewest = felt.streams;
      probe_->since_fewest = 0;
    }
    if (felt.streams <= kOverfull * probe_->streams) probe_->reached_for += passed;
    // A cache takes a moment to recover.
    if (probe_->reached_for < 1 && probe_->since_fewest < kLongestStandstill) return;
    patience_ = kRestPerProbe * probe_->length;
    slow_for_ = 0;
    probe_.reset();
    return;
  }
  // If as many streams were calm before, the cause is elsewhere.
  const bool is_slow =
      felt.slowdown >= kClearSlowdown && felt.streams > slowdown::kCalm * felt.calm_streams;
  if (!is_slow) slow_for_ = 0;
  // A slight slowdown counts too, only later: the usual speed may have been learned on the floor.
  if (is_slow && is_wanted && felt.streams <= kOverfull * optimum)
    slow_for_ += passed * std::min(felt.load(), 1.0);
  if (slow_for_ >= patience_ && kPart * felt.streams > slowdown::kFewStreams)
    probe_ = {kPart * felt.streams, felt.streams};
}

}  // namespace iogate::control
