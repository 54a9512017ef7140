#include "plugin/ctld/time_keeper.hpp"

#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/latest_end.hpp"
#include "plugin/ctld/time_limits.hpp"

namespace iogate::ctld {
namespace {

constexpr Seconds kSlice{0.005};
/// The pause after a round is at least so many times its cost.
constexpr double kPausePerCost = 20;
/// No event tells of a requeue, a new reservation or a limit that someone has cut.
constexpr Seconds kReviewInterval{1};

/// A job's transfers would meet a closure that its limit now ends before.
Seconds room_before_closure(const job_record_t* job, const Gate& gate) {
  Seconds room = Seconds::max();
  const Demand* charge = gate.charge_of(job->job_id);
  if (charge == nullptr) return room;
  const WallTime end = std::chrono::system_clock::from_time_t(job->end_time);
  for (const Claim& claim : charge->claims) {
    const auto closes_at = gate.resource(claim.resource).limits(steady_now()).orders.closes_at;
    if (claim.applies(charge->storage) && closes_at >= end) room = std::min(room, *closes_at - end);
  }
  return room;
}

/// The components of a heterogeneous job wait for each other, so they lose and gain time together.
Seconds room_of(job_record_t* job, const SlurmHost& host) {
  Seconds room = Seconds::max();
  for_whole(leader_of(job), [&](job_record_t* part) {
    if (!holds_slots(part)) return;
    room = std::min({room, room_after_end(part), room_before_closure(part, host.engine().gate())});
  });
  return room;
}

Seconds most_for(const GivenTime& time, Seconds room) {
  if (time.asked) return std::min<Seconds>(time.most(room), Allowance::kEndless);
  return std::clamp(room, Seconds(0), Allowance::kEndless);
}

}  // namespace

bool TimeKeeper::is_due(const Delays& delays, Time now) const {
  const std::lock_guard lock(claims_mutex_);
  const bool has_claim = std::ranges::any_of(
      claims_, [](const auto& entry) { return entry.second.unpaid > Seconds(0); });
  return now >= earliest_ && (is_in_round_ || now >= due_ || delays != delays_ || has_claim);
}

void TimeKeeper::restart() {
  for (auto& [id, notes] : jobs_) notes.fingerprint = 0;
  for (const job_record_t* job : items_in<job_record_t>(job_list)) {
    if (has_lost_time(job)) jobs_.try_emplace(job->job_id);
  }
  is_in_round_ = false;
  due_ = Time::min();
}

void TimeKeeper::begin_round(const Delays& delays) {
  delays_ = delays;
  const Time now = steady_now();
  const std::lock_guard lock(claims_mutex_);
  std::erase_if(
      claims_, [now](const auto& entry) { return entry.second.until + WaitClaim::kLongest < now; });
  for (const auto& [id, claim] : claims_) jobs_.try_emplace(id);
  reviewed_.clear();
  for (const auto& [id, notes] : jobs_) reviewed_.push_back(id);
  answers_.clear();
  next_ = 0;
  cost_ = {};
  is_in_round_ = true;
}

std::optional<std::vector<Allowance>> TimeKeeper::work(const Delays& delays,
                                                       const SlurmHost& host) {
  const Time began = steady_now();
  if (!is_in_round_) begin_round(delays);
  const std::size_t listed = delays_ ? delays_->size() : 0;
  for (; next_ < listed + reviewed_.size() && steady_now() < began + kSlice; ++next_) {
    if (next_ < listed) {
      answers_.push_back(answer((*delays_)[next_], host));
    } else {
      review(reviewed_[next_ - listed], host);
    }
  }
  const Time now = steady_now();
  cost_ += now - began;
  is_in_round_ = next_ < listed + reviewed_.size();
  earliest_ = now + (is_in_round_ ? kSlice : kPausePerCost * cost_);
  if (is_in_round_) return std::nullopt;
  due_ = jobs_.empty() && listed == 0 ? Time::max() : now + kReviewInterval;
  return std::move(answers_);
}

Allowance TimeKeeper::answer(const Delay& delay, const SlurmHost& host) {
  Allowance allowance{.job = delay.job, .uid = delay.uid, .lost = delay.lost};
  job_record_t* job = find_job_record(delay.job);
  // Whatever has asked is in no job, and so has no time limit.
  if (job == nullptr || job->user_id != delay.uid) {
    allowance.may_be_paused = false;
    return allowance;
  }
  allowance.run = job->restart_cnt + 1;
  if (!holds_slots(job)) {
    allowance.given = {};
    if (IS_JOB_PENDING(job)) allowance.lost = {};
    // A job that Slurm is ending needs what time it has to clean up. One that has been requeued
    // may run again before the next answer.
    if (!IS_JOB_PENDING(job) || IS_JOB_COMPLETING(job)) allowance.most = {};
    return allowance;
  }
  Notes& notes = jobs_[delay.job];
  const Site& site = host.site();
  if (const std::uint64_t print = site.fingerprint(job) | 1;
      std::exchange(notes.fingerprint, print) != print) {
    const Classification classed = site.classify(job, 1);
    notes.may_be_paused = classed.brake.value_or(true);
    notes.vo = classed.demand.vo;
  }
  if (delay.run == allowance.run) settle(job, delay.lost, host);
  const GivenTime time = given_time_of(job);
  allowance.lost = time.lost;
  allowance.most = most_for(time, room_of(job, host));
  allowance.given = time.asked ? time.given : allowance.most;
  allowance.may_be_paused = notes.may_be_paused;
  allowance.account = account_key(view(job->account));
  if (notes.vo != 0) allowance.vo = site.config.vos[notes.vo].name;
  return allowance;
}

void TimeKeeper::review(JobId id, const SlurmHost& host) {
  const Seconds claimed = take_claim(id);
  job_record_t* job = find_job_record(id);
  if (job != nullptr && IS_JOB_PENDING(job)) restore_time_limit(job);
  if (job != nullptr && holds_slots(job)) {
    LostTime lost = given_time_of(job).lost;
    settle(job, lost += {.total = claimed, .waited = claimed}, host);
  } else if (job == nullptr || !has_lost_time(job)) {
    // A job that has ended stays known, because it can still be requeued.
    jobs_.erase(id);
  }
}

void TimeKeeper::settle(job_record_t* job, const LostTime& lost, const SlurmHost& host) {
  for_whole(leader_of(job), [&](job_record_t* part) {
    if (!holds_slots(part)) return;
    GivenTime time = given_time_of(part);
    const Seconds lost_before = time.lost.total;
    time.lost.raise_to(lost);
    const Minutes owed = std::min(minutes_owed(time.lost.total), time.asked.value_or(Minutes(0)));
    if (owed > time.given) time.given = std::min(owed, time.most(room_of(part, host)));
    set_given_time(part, time);
    if (time.lost.total > lost_before) extend_steps(part, lost_before, time.lost.total);
  });
}

void TimeKeeper::extend_steps(job_record_t* job, Seconds lost_before, Seconds lost) {
  std::map<std::uint32_t, Step>& known = jobs_[job->job_id].steps;
  std::map<std::uint32_t, Step> running;
  for (step_record_t* record : items_in<step_record_t>(job->step_list)) {
    if (record->state != JOB_RUNNING || record->time_limit >= NO_VAL) continue;
    const std::uint32_t id = record->step_id.step_id;
    Step& step = running[id] = known.try_emplace(id, Step{lost_before}).first->second;
    const Minutes owed = minutes_owed(lost - step.lost_before);
    record->time_limit += (owed - std::exchange(step.given, owed)).count();
  }
  known = std::move(running);
}

Seconds TimeKeeper::claim(job_record_t* job, Seconds length, const SlurmHost& host) {
  if (!holds_slots(job)) return Seconds(0);
  const GivenTime time = given_time_of(job);
  const Seconds most = most_for(time, room_of(job, host));
  const Time now = steady_now();
  const std::lock_guard lock(claims_mutex_);
  // Transfers that wait side by side cost their job the time only once.
  Claim& claim = claims_[job->job_id];
  claim.unpaid += now - std::max(now - length, std::exchange(claim.until, now));
  return std::max(most - time.lost.total - claim.unpaid, Seconds(0));
}

Seconds TimeKeeper::take_claim(JobId id) {
  const std::lock_guard lock(claims_mutex_);
  const auto found = claims_.find(id);
  return found != claims_.end() ? std::exchange(found->second.unpaid, {}) : Seconds(0);
}

}  // namespace iogate::ctld
