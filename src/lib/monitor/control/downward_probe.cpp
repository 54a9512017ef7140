#include "monitor/control/downward_probe.hpp"

#include <utility>

#include "common/state/room.hpp"

namespace iogate::control {
namespace {

constexpr double kPart = 0.5;
/// Long jobs make a long probe, since no job is stopped for it.
constexpr double kRestPerProbe = 8;

}  // namespace

void DownwardProbe::update(const slowdown::Felt& felt, double optimum, bool is_wanted,
                           double passed) {
  if (streams_) {
    length_ += passed;
    if (felt.streams <= kOverfull * *streams_) reached_for_ += passed;
    // A cache takes a moment to recover.
    if (reached_for_ < 1) return;
    patience_ = kRestPerProbe * std::exchange(length_, 0);
    reached_for_ = slow_for_ = 0;
    streams_.reset();
    return;
  }
  // If as many streams were calm before, the cause is elsewhere.
  const bool is_slow = felt.load() >= 1 && felt.streams > slowdown::kCalm * felt.calm_streams;
  if (!is_slow) slow_for_ = 0;
  if (is_slow && is_wanted && felt.streams <= kOverfull * optimum) slow_for_ += passed;
  if (slow_for_ >= patience_ && kPart * felt.streams > slowdown::kFewStreams)
    streams_ = kPart * felt.streams;
}

}  // namespace iogate::control
