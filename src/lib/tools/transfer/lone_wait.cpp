#include "tools/transfer/lone_wait.hpp"

#include "common/config/locate.hpp"
#include "common/state/delays.hpp"
#include "common/util/text.hpp"
#include "gate/queue/wait_claim.hpp"
#include "tools/slurm/client.hpp"
#include "tools/transfer/outage.hpp"

namespace iogate::transfer {
namespace {

/// Each claim is a request to slurmctld. So a job makes one as its wait ends, and repeats them
/// during the wait only if it is near its time limit.
constexpr Seconds kNearItsEnd{20};
constexpr Seconds kClaimInterval{5};
constexpr Seconds kClaimDeadline{3};

}  // namespace

LoneWait::LoneWait(pid_t command, std::optional<JobId> job, Time since, bool has_been_served,
                   std::minstd_rand& random)
    : job_(job),
      ends_at_(steady_now() + (book_start(command, has_been_served, random) - wall_now())),
      told_until_(since),
      next_claim_(since + kLeastLoss + Seconds(0.1)) {}

bool LoneWait::is_job_near_its_end() const {
  const std::optional<double> end = parse_number(variable("IOGATE_END_TIME"));
  return end && wall_now() + kNearItsEnd > from_unix(*end);
}

Seconds LoneWait::tell_gate() {
  const Seconds length = untold();
  const Time asked = steady_now();
  const std::string answer = ask_gate(encode_wait_claim({job_.value(), length}),
                                      std::string(variable("SLURM_JOB_PARTITION")),
                                      std::string(variable("SLURM_JOB_ACCOUNT")), kClaimDeadline);
  const std::optional<Seconds> spare = decode_spare_time(answer);
  if (spare) told_until_ = asked;
  next_claim_ = asked + kClaimInterval;
  return spare.value_or(Seconds(0));
}

bool LoneWait::is_over() {
  if (load_site_mode().value_or(Mode::kEnforce) != Mode::kEnforce) return true;
  const bool has_limit = job_ && !variable("IOGATE_END_TIME").empty();
  if (steady_now() >= ends_at_) {
    if (has_limit && untold() >= kLeastLoss) tell_gate();
    return true;
  }
  if (!has_limit || steady_now() < next_claim_ || !is_job_near_its_end()) return false;
  const Seconds spare = tell_gate();
  ends_at_ = std::min(ends_at_, told_until_ + spare);
  return spare == Seconds(0);
}

}  // namespace iogate::transfer
