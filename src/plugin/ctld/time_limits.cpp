#include "plugin/ctld/time_limits.hpp"

#include "plugin/ctld/job_env.hpp"

namespace iogate::ctld {
namespace {

/// Slurm saves this with the job, so it outlasts a restart.
constexpr std::string_view kGivenTime = "IOGATE_GIVEN_TIME";
constexpr std::string_view kEndTime = "IOGATE_END_TIME";

std::optional<Minutes> limit_of(const job_record_t* job) {
  return job->time_limit < NO_VAL ? std::optional(Minutes(job->time_limit)) : std::nullopt;
}

/// Returns whether the limit has changed.
bool put_back_limit(job_record_t* job) {
  if (!has_lost_time(job)) return false;
  const GivenTime time = given_time_of(job);
  unset_variable(job, kGivenTime);
  job->time_limit -= time.given.count();
  last_job_update = std::time(nullptr);
  return time.given > Minutes(0);
}

}  // namespace

bool has_lost_time(const job_record_t* job) { return get_variable(job, kGivenTime).has_value(); }

GivenTime given_time_of(const job_record_t* job) {
  GivenTime time =
      decode_given_time(get_variable(job, kGivenTime).value_or("")).value_or(GivenTime{});
  time.follow(limit_of(job));
  return time;
}

// These are the steps of "scontrol update TimeLimit", less its mark that an admin has set the
// limit. That mark would exempt a requeued job from its QOS's maximum.
void set_given_time(job_record_t* job, const GivenTime& time) {
  if (time.lost == LostTime{} || job->details == nullptr) return;
  const std::string text = encode_given_time(time);
  if (get_variable(job, kGivenTime) != text) set_variable(job, kGivenTime, text);
  if (!time.asked || *time.asked + time.given == limit_of(job)) return;
  const auto minutes = static_cast<std::uint32_t>((*time.asked + time.given).count());
  acct_policy_alter_job(job, minutes);
  job->end_time += 60 * (time_t{minutes} - job->time_limit);
  job->end_time_exp = job->end_time;
  job->time_limit = minutes;
  update_accounting(job);
  last_job_update = std::time(nullptr);
  schedule_job_save();
  debug("iogate: JobId=%u has lost %.0f s; its time limit is now %u minutes", job->job_id,
        time.lost.total.count(), minutes);
}

void restore_time_limit(job_record_t* job) {
  // Until its nodes are free, the job's record in the database is still that of its last run.
  if (put_back_limit(job) && !IS_JOB_COMPLETING(job)) update_accounting(job);
}

void begin_time_limit(job_record_t* job) {
  if (put_back_limit(job)) job_end_time_reset(job);
  unset_variable(job, kEndTime);
  if (limit_of(job)) set_variable(job, kEndTime, std::to_string(job->end_time));
}

}  // namespace iogate::ctld
