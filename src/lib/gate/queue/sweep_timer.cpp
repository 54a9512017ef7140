#include "gate/queue/sweep_timer.hpp"

#include <algorithm>

namespace iogate {
namespace {

/// The pause after a sweep: so many times its cost, and at least so long.
struct Pause {
  double per_cost;
  Seconds least;
};
constexpr Pause kSoon{10, Seconds(0.005)};
constexpr Pause kNews{50, Seconds(0.005)};
constexpr Pause kLazy{50, Seconds(0.25)};
constexpr Pause kRecheck{50, Seconds(1)};
/// With no news, the queue is swept only for what no event reports, and to refresh the reasons.
constexpr Pause kRoutine{2000, Seconds(1)};
constexpr Seconds kLongestRoutinePause{60};
/// A submission is reported before its job exists. That usually takes less than this.
constexpr Seconds kSubmissionTime{0.02};

}  // namespace

void SweepTimer::request(Urgency urgency, Time now) {
  if (urgency == Urgency::kSoon) soon_ = std::min(soon_, now);
  if (urgency == Urgency::kNews) news_ = std::min(news_, now);
  if (urgency != Urgency::kLazy) return;
  lazy_ = std::min(lazy_, now + kSubmissionTime);
  // In case it takes longer, one more sweep follows.
  lazy_until_ = now + kLazy.least;
}

void SweepTimer::begin(Time now) {
  // A request that comes between two slices is for the next sweep.
  if (!last_.finished) return;
  soon_ = news_ = Time::max();
  lazy_ = now < lazy_until_ ? now : Time::max();
}

void SweepTimer::end(const SliceResult& result, Time now) {
  last_ = result;
  last_end_ = now;
}

Time SweepTimer::due() const {
  if (!last_.finished) return last_end_ + kSlice;
  const auto after = [this](Pause pause) {
    return last_end_ + std::max(pause.least, pause.per_cost * last_.cost);
  };
  Time unasked = last_.needs_recheck ? after(kRecheck) : Time::max();
  if (!last_.is_idle) {
    unasked = std::min({unasked, after(kRoutine), last_end_ + kLongestRoutinePause});
  }
  return std::min({std::max(std::min({soon_, last_.next, unasked}), after(kSoon)),
                   std::max(news_, after(kNews)), std::max(lazy_, after(kLazy))});
}

}  // namespace iogate
