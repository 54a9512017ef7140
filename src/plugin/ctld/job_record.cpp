#include "plugin/ctld/job_record.hpp"

#include <algorithm>

#include "config/boost_support.hpp"
#include "plugin/ctld/job_env.hpp"
#include "util/text.hpp"

namespace iogate::ctld {
namespace {

/// Slurm saves this with the job, so a restart still knows which site factors are ours.
constexpr std::string_view kBoostVariable = "IOGATE_BOOST";

std::uint64_t given(std::uint32_t value) { return value == NO_VAL ? 0 : value; }
std::uint64_t given(std::uint16_t value) { return value == NO_VAL16 ? 0 : value; }

template <typename Item>
std::vector<Item*> items_in(SlurmList list) {
  std::vector<Item*> items;
  if (list == nullptr) return items;
  // With the room reserved, the callback cannot throw through Slurm's code.
  items.reserve(list_count(list));
  list_for_each(
      list,
      [](void* item, void* target) {
        static_cast<std::vector<Item*>*>(target)->push_back(static_cast<Item*>(item));
        return 0;
      },
      &items);
  return items;
}

std::uint64_t cpus_in(const job_record_t* job, const part_record_t* partition) {
  const auto* details = job->details;
  const bool known = partition != nullptr && partition->total_nodes > 0;
  const bool whole = known && (wants_whole_nodes(details->whole_node) || partition->max_share == 0);
  // Given a range of nodes, Slurm takes as many as it can, and these jobs grow with each.
  const bool grows = whole || given(details->ntasks_per_node) > 0 || given(details->num_tasks) == 0;
  const std::uint64_t most =
      known && grows ? std::min<std::uint64_t>(given(details->max_nodes), partition->total_nodes)
                     : 0;
  const std::uint64_t nodes = std::max({given(details->min_nodes), most, std::uint64_t{1}});
  const std::uint64_t tasks =
      std::max(given(details->num_tasks), nodes * given(details->ntasks_per_node));
  return std::max({given(details->min_cpus), nodes * given(details->pn_min_cpus), nodes,
                   details->overcommit == 0 ? tasks * given(details->cpus_per_task) : 0,
                   whole ? nodes * partition->total_cpus / partition->total_nodes : 0});
}

}  // namespace

std::vector<job_record_t*> jobs_in(SlurmList list) { return items_in<job_record_t>(list); }

std::uint32_t requested_cpus(const job_record_t* job) {
  if (job->details == nullptr) return 1;
  std::uint64_t cpus = cpus_in(job, job->part_ptr);
  // Slurm changes part_ptr as it tries each partition, and the cost must not change with it.
  for (const part_record_t* partition : items_in<part_record_t>(job->part_ptr_list)) {
    cpus = std::max(cpus, cpus_in(job, partition));
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(cpus, NO_VAL));
}

std::uint32_t startable_tasks(const job_record_t* job) {
  const job_array_struct_t* array = job->array_recs;
  if (array == nullptr || array->task_cnt <= 1) return 1;
  if (array->max_run_tasks == 0) return array->task_cnt;
  const std::uint32_t room =
      array->max_run_tasks - std::min(array->tot_run_tasks, array->max_run_tasks);
  return std::clamp(room, 1U, array->task_cnt);
}

job_record_t* leader_of(job_record_t* job) {
  job_record_t* leader = job->het_job_id != 0 ? find_job_record(job->het_job_id) : nullptr;
  return leader != nullptr && leader->het_job_list != nullptr ? leader : job;
}

bool is_parked(const job_record_t* job) {
  return job->state_reason == FAIL_BURST_BUFFER_OP && job->priority != 0;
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

void unpark(job_record_t* job) {
  job->state_reason = WAIT_NO_REASON;
  xfree(job->state_desc);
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
