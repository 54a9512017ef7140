#include "gate/plan/line.hpp"

#include <utility>

namespace iogate {

/// A full budget frees all its slots once in the time that a job runs.
Place Line::add(const Gate& gate, const Waiting& job, const Verdict& refusal, double slots,
                std::uint32_t tasks, Time now, WallTime wall) {
  const std::uint32_t position = std::exchange(jobs_, jobs_ + tasks) + 1;
  const double ahead = std::exchange(slots_, slots_ + slots * tasks);
  const Limits& limits = gate.resource(refusal.resource).limits(now);
  const bool is_closed = refusal.waits_for(Cause::Kind::kAdmin);
  const bool waits_for_room =
      refusal.waits_for(Cause::Kind::kRoom) || refusal.waits_for(Cause::Kind::kShare);
  // Nothing says when a load will fall, or a closure with no end be lifted.
  if (limits.budget <= 0 || !(is_closed ? limits.orders.reopens_at.has_value() : waits_for_room))
    return {position};

  const WallTime from = is_closed ? limits.orders.reopens_at.value_or(wall) : wall;
  const double used = is_closed ? 0 : gate.account(refusal.resource).used;
  const double lacking = used + ahead + std::min(slots, limits.budget) - limits.budget;
  const Seconds paced{std::max(ahead + slots - limits.pace_burst, 0.0) / limits.pace_rate};
  if (fits(lacking + limits.budget, limits.budget)) return {position, from + paced};
  Seconds job_time = gate.mean_job_time(refusal.resource);
  if (job_time == Seconds(0)) job_time = job.time_limit;
  if (job_time == Seconds::max()) return {position};
  return {position, from + std::max(paced, job_time * lacking / limits.budget)};
}

}  // namespace iogate
