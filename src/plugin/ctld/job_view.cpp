#include "plugin/ctld/job_view.hpp"

#include <sys/wait.h>

#include "common/util/hash.hpp"
#include "plugin/ctld/job_cpus.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

using Phase = JobView::Phase;
using Wait = JobView::Wait;

Phase phase_of(const job_record_t* job) {
  if (is_pending(job)) return Phase::kWaiting;
  if (holds_slots(job)) return Phase::kRunning;
  return IS_JOB_COMPLETE(job) && job->exit_code == 0 ? Phase::kSucceeded : Phase::kEnded;
}

bool is_eligible(const job_record_t* job) {
  return job->priority != 0 && !IS_JOB_COMPLETING(job) && !IS_JOB_REVOKED(job) &&
         job->state_reason != WAIT_DEPENDENCY && job->state_reason != WAIT_TIME &&
         job->state_reason != WAIT_ARRAY_TASK_LIMIT;
}

std::optional<WallTime> moment_of(time_t moment) {
  return moment != 0 ? std::optional(from_unix(static_cast<double>(moment))) : std::nullopt;
}

Seconds time_limit_of(const job_record_t* job) {
  std::uint32_t minutes = job->time_limit;
  if (minutes == NO_VAL && job->part_ptr != nullptr) {
    const part_record_t* partition = job->part_ptr;
    minutes = partition->default_time != NO_VAL ? partition->default_time : partition->max_time;
  }
  return minutes >= NO_VAL ? Seconds::max() : Seconds(60.0 * minutes);
}

/// Slurm orders its queue by reservation, partition tier, priority and id.
Rank rank_of(const job_record_t* job, const JobView& seen) {
  const std::uint64_t reserved = seen.is_reserved ? 1 : 0;
  const std::uint64_t tier = job->part_ptr != nullptr ? job->part_ptr->priority_tier : 0;
  // Slurm raises a priority under 1 to 1, so the same is done to the one without the boost.
  const std::uint32_t priority =
      job->priority - std::min<std::uint32_t>(job->priority - 1, seen.boost);
  return {reserved << 48 | tier << 32 | priority,
          std::uint64_t{seen.first_id} << 32 | job->array_task_id};
}

/// Slurm changes part_ptr as it tries each of several partitions, so those go by their names.
std::uint32_t pool_of(const job_record_t* job) {
  const std::uint64_t partitions = job->part_ptr_list != nullptr
                                       ? stable_hash(view(job->partition))
                                       : std::hash<const void*>{}(job->part_ptr);
  const std::uint64_t reservation = job->resv_name != nullptr ? stable_hash(job->resv_name) : 0;
  return static_cast<std::uint32_t>(mix(partitions, reservation));
}

void add_waiting(const job_record_t* job, const Site& site, JobView& seen) {
  if (site.may_weigh(job)) seen.fingerprint = site.fingerprint(job) | 1;
  seen.boost = boost_of(job);
  seen.shows_start = job->start_time != 0;
  seen.is_reserved = job->resv_name != nullptr;
  seen.is_pinned = job->direct_set_prio != 0;
  seen.rank = rank_of(job, seen);
  seen.since = moment_of(job->details->begin_time);
  seen.cpus = expected_cpus(job);
  seen.tasks = startable_tasks(job);
  if (job->array_recs != nullptr)
    seen.later_tasks = std::max(job->array_recs->task_cnt, seen.tasks) - seen.tasks;
  seen.pool = pool_of(job);
  seen.wait = wait_of(job);
  seen.is_eligible = is_eligible(job);
  seen.shows_reason = job->state_desc != nullptr;
}

}  // namespace

Wait wait_of(const job_record_t* job) {
  if (is_parked(job)) return Wait::kParked;
  switch (job->state_reason) {
    case WAIT_NO_REASON:
      return Wait::kUntried;
    case WAIT_RESOURCES:
      return has_iogate_text(job) ? Wait::kKept : Wait::kNodes;
    case WAIT_PRIORITY:
      return Wait::kNodes;
    default:
      return Wait::kOther;
  }
}

JobView view_of(const job_record_t* job, const Site& site) {
  JobView seen{.id = job->job_id,
               .first_id = first_id_of(job),
               .time_limit = time_limit_of(job),
               .phase = phase_of(job)};
  if (seen.phase == Phase::kWaiting) {
    add_waiting(job, site, seen);
    return seen;
  }
  // A job that was cancelled while it waited has a start time too.
  if (job->details != nullptr && job->nodes != nullptr) seen.since = moment_of(job->start_time);
  seen.cpus = std::max(job->total_cpus, 1U);
  const auto status = static_cast<int>(job->exit_code);
  if (seen.phase == Phase::kEnded && WIFEXITED(status)) seen.exit_code = WEXITSTATUS(status);
  return seen;
}

JobView view_of_whole(job_record_t* job, const Site& site) {
  JobView whole = view_of(job, site);
  if (job->het_job_list == nullptr || whole.phase != Phase::kWaiting) return whole;
  whole.since_backfill =
      std::chrono::seconds(time(nullptr) - slurmctld_diag_stats.bf_when_last_cycle);
  for_whole(job, [&](const job_record_t* component) {
    if (component == job || !is_pending(component)) return;
    const JobView part = view_of(component, site);
    if (part.fingerprint != 0) whole.fingerprint = mix(whole.fingerprint, part.fingerprint) | 1;
    whole.cpus += part.cpus;
    whole.is_eligible = whole.is_eligible && part.is_eligible;
    // An update clears the parking of one component alone.
    whole.shows_reason = whole.shows_reason && part.shows_reason && part.wait == whole.wait;
    if (part.wait == Wait::kParked) whole.wait = Wait::kParked;
  });
  return whole;
}

}  // namespace iogate::ctld
