#include "control/prober.hpp"

#include <algorithm>

namespace iogate::control {

double Prober::aim(const SteadyPeriod& period, const Conditions& conditions) {
  constexpr double kFactor = 1.08;
  constexpr double kLongestUndoing = 700;
  const auto [peak, one_job, poor, shared] = conditions;
  const double probe = 12 + 2 * period.lag;
  // Long jobs make a probe slow to undo.
  const double undoing = 0.5 / std::max(period.turnover, 0.5 / kLongestUndoing);
  const double pause = (poor ? 1.5 : 4) * probe + undoing;
  polls_in_cycle_ += period.polls;
  if (polls_in_cycle_ > probe + pause) {
    polls_in_cycle_ = 0;
    downwards_ = !poor && !downwards_;
  }
  if (polls_in_cycle_ >= probe) return peak;
  // Among few jobs, a change of less than about one of them would be no change at all.
  if (downwards_ && !shared) return std::clamp(peak - 0.8 * one_job, peak / 2, peak / kFactor);
  return std::max(peak * kFactor, peak + (poor ? 1.4 : 0.7) * one_job);
}

}  // namespace iogate::control
