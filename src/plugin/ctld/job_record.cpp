#include "plugin/ctld/job_record.hpp"

#include <algorithm>

#include "common/config/boost_support.hpp"
#include "common/util/text.hpp"
#include "plugin/ctld/job_env.hpp"

namespace iogate::ctld {
namespace {

/// Slurm saves this with the job, so a restart still knows which site factors are ours.
constexpr std::string_view kBoostVariable = "IOGATE_BOOST";

}  // namespace

std::uint32_t startable_tasks(const job_record_t* job) {
  const job_array_struct_t* array = job->array_recs;
  if (array == nullptr || array->task_cnt <= 1) return 1;
  if (array->max_run_tasks == 0) return array->task_cnt;
  const std::uint32_t room =
      array->max_run_tasks - std::min(array->tot_run_tasks, array->max_run_tasks);
  return std::clamp(room, 1U, array->task_cnt);
}

std::vector<part_record_t*> partitions_of(const job_record_t* job) {
  if (job->part_ptr_list != nullptr) return items_in<part_record_t>(job->part_ptr_list);
  return job->part_ptr != nullptr ? std::vector{job->part_ptr} : std::vector<part_record_t*>();
}

job_record_t* leader_of(job_record_t* job) {
  job_record_t* leader = job->het_job_id != 0 ? find_job_record(job->het_job_id) : nullptr;
  return leader != nullptr && leader->het_job_list != nullptr ? leader : job;
}

void park(job_record_t* job, const std::string& reason) {
  if (!is_parked(job)) {
    // New numbers in a reason are not announced: that would abort a yielding backfill cycle.
    last_job_update = time(nullptr);
    job->state_reason = FAIL_BURST_BUFFER_OP;
    job->start_time = 0;
    xfree(job->sched_nodes);
  }
  xfree(job->state_desc);
  job->state_desc = xstrdup(reason.c_str());
}

void keep_in_queue(job_record_t* job, const std::string& reason) {
  if (is_parked(job)) last_job_update = time(nullptr);
  job->state_reason = WAIT_RESOURCES;
  xfree(job->state_desc);
  job->state_desc = xstrdup(reason.c_str());
}

void unpark(job_record_t* job) {
  if (is_parked(job)) job->start_time = 0;
  clear_reason(job);
  last_job_update = time(nullptr);
}

int boost_of(const job_record_t* job) {
  if (job->site_factor <= NICE_OFFSET) return 0;
  const auto factor = static_cast<int>(job->site_factor - NICE_OFFSET);
  return get_variable(job, kBoostVariable) == std::to_string(factor) ? factor : 0;
}

bool set_boost(job_record_t* job, int boost) {
  if (job->site_factor == NICE_OFFSET && boost == 0) return false;
  const int before = boost_of(job);
  if (before == 0 && job->site_factor != NICE_OFFSET) {
    unset_variable(job, kBoostVariable);
    return false;
  }
  const bool pinned = job->direct_set_prio != 0 || job->priority == 0;
  if (pinned) boost = 0;
  if (boost == before) return false;
  job->site_factor = NICE_OFFSET + boost;
  if (boost == 0) {
    unset_variable(job, kBoostVariable);
  } else {
    set_variable(job, kBoostVariable, std::to_string(boost));
  }
  if (!pinned) set_job_prio(job);
  last_job_update = time(nullptr);
  return true;
}

bool boost_is_possible() {
  return !boost_obstacle(view(slurm_conf.priority_type), view(slurm_conf.site_factor_plugin));
}

}  // namespace iogate::ctld
