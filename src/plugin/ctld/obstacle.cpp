#include "plugin/ctld/obstacle.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "plugin/ctld/job_cpus.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

/// The fields that Slurm's checks write to, or that must be set for them.
auto scratch_fields(job_record_t* job) {
  auto* details = job->details;
  return std::tie(job->state_reason, job->start_time, job->total_cpus, job->bit_flags,
                  job->part_ptr, job->resv_ptr, job->wait4switch_start, details->pn_min_memory,
                  details->pn_min_cpus, details->min_cpus, details->max_cpus,
                  details->cpus_per_task, details->features_use, details->feature_list_use,
                  last_job_update);
}

/// Puts the job back as it was.
class Trial {
 public:
  explicit Trial(job_record_t* job)
      : job_(job), fields_(copy_fields(job)), text_(std::exchange(job->state_desc, nullptr)) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    scratch_fields(job_) = fields_;
    xfree(job_->state_desc);
    job_->state_desc = text_;
  }

 private:
  template <typename... Field>
  static std::tuple<Field...> values_of(std::tuple<Field&...> fields) {
    return fields;
  }
  using Fields = decltype(values_of(scratch_fields(nullptr)));
  static Fields copy_fields(job_record_t* job) { return scratch_fields(job); }

  job_record_t* job_;
  Fields fields_;
  char* text_;
};

struct NodeCounts {
  std::uint32_t least = 0;
  std::uint32_t wanted = 0;
  std::uint32_t most = 0;
};

std::uint32_t qos_flags_of(const job_record_t* job) {
  assoc_mgr_lock_t levels{};
  levels.qos = READ_LOCK;
  const AccountingLock lock(levels);
  return job->qos_ptr != nullptr ? job->qos_ptr->flags : 0;
}

/// The limits of the partition, the QOS and the association.
bool is_within_limits(job_record_t* job, NodeCounts& nodes) {
  if (job_limits_check(&job, true) != WAIT_NO_REASON ||
      !acct_policy_job_runnable_pre_select(job, false) ||
      get_node_cnts(job, qos_flags_of(job), job->part_ptr, &nodes.least, &nodes.wanted,
                    &nodes.most) != SLURM_SUCCESS) {
    return false;
  }
  if (job->tres_req_cnt == nullptr) return true;
  std::vector<std::uint64_t> wanted(job->tres_req_cnt, job->tres_req_cnt + slurmctld_tres_cnt);
  wanted[TRES_ARRAY_CPU] = expected_cpus(job);
  wanted[TRES_ARRAY_NODE] = nodes.least;
  return acct_policy_job_runnable_post_select(job, wanted.data(), false);
}

/// The nodes that are up, not reserved for others, and of the right kind. Null if there are none.
Bitmap usable_nodes(job_record_t* job, Exclusions& exclusions) {
  time_t when = time(nullptr);
  // Asked about a reservation that has ended, Slurm would hold the job.
  if (job->resv_name != nullptr && (job->resv_ptr == nullptr || job->resv_ptr->end_time <= when)) {
    return nullptr;
  }
  bitstr_t* unreserved = nullptr;
  bool overlaps = false;
  const int result =
      job_test_resv(job, &when, false, &unreserved, exclusions.to_fill(), &overlaps, false);
  Bitmap nodes(unreserved);
  if (result != SLURM_SUCCESS || !nodes || job->part_ptr->node_bitmap == nullptr) return nullptr;
  bit_and(nodes.get(), job->part_ptr->node_bitmap);
  bit_and(nodes.get(), avail_node_bitmap);
  auto* details = job->details;
  if (details->exc_node_bitmap != nullptr) bit_and_not(nodes.get(), details->exc_node_bitmap);
  // Its constraints count, and its preferences do not.
  details->features_use = details->features;
  details->feature_list_use = details->feature_list;
  if (job_req_node_filter(job, nodes.get(), true) != SLURM_SUCCESS) return nullptr;
  return nodes;
}

bool can_select(job_record_t* job, bitstr_t* among, const NodeCounts& nodes, std::uint16_t mode,
                Exclusions& exclusions) {
  bitstr_t* required = job->details->req_node_bitmap;
  if (bit_ffs(among) < 0 || (required != nullptr && bit_super_set(required, among) == 0))
    return false;
  const Bitmap chosen(bit_copy(among));
  const bool preempts = mode == SELECT_MODE_WILL_RUN && slurm_preemption_enabled();
  SlurmList candidates = preempts ? slurm_find_preemptable_jobs(job) : nullptr;
  SlurmList preempted = nullptr;
  const int result = test_selection(job, chosen.get(), nodes.least, nodes.most, nodes.wanted, mode,
                                    candidates, &preempted, exclusions.for_selection());
  FREE_NULL_LIST(candidates);
  FREE_NULL_LIST(preempted);
  return result == SLURM_SUCCESS;
}

Obstacle obstacle_in(job_record_t* job, part_record_t* partition, slurmctld_resv_t* reservation) {
  const Trial trial(job);
  job->part_ptr = partition;
  job->resv_ptr = reservation;
  NodeCounts counts;
  if (!is_within_limits(job, counts) ||
      license_job_test(job, time(nullptr), true) != SLURM_SUCCESS) {
    return Obstacle::kOther;
  }
  Exclusions exclusions;
  const Bitmap usable = usable_nodes(job, exclusions);
  if (!usable) return Obstacle::kOther;
  const Bitmap unowned(bit_copy(usable.get()));
  filter_by_node_owner(job, unowned.get());
  // Without this flag, Slurm would go on to work out when the job can start.
  job->bit_flags |= TEST_NOW_ONLY;
  if (can_select(job, unowned.get(), counts, SELECT_MODE_WILL_RUN, exclusions))
    return Obstacle::kNone;
  return can_select(job, usable.get(), counts, SELECT_MODE_TEST_ONLY, exclusions)
             ? Obstacle::kBusyNodes
             : Obstacle::kOther;
}

/// The limit of an array such as 1-100%5. Its first record counts for all its tasks.
bool is_at_task_limit(const job_record_t* job) {
  const job_record_t* first = job->array_job_id != 0 ? find_job_record(job->array_job_id) : nullptr;
  const job_array_struct_t* array = first != nullptr ? first->array_recs : nullptr;
  return array != nullptr && array->max_run_tasks != 0 &&
         array->tot_run_tasks >= array->max_run_tasks;
}

}  // namespace

Obstacle obstacle_to(job_record_t* job) {
  Obstacle least = Obstacle::kOther;
  if (!is_pending(job) || job->priority == 0 || is_at_task_limit(job)) return least;
  std::vector<slurmctld_resv_t*> reservations = items_in<slurmctld_resv_t>(job->resv_list);
  if (reservations.empty()) reservations.push_back(job->resv_ptr);
  for (part_record_t* partition : partitions_of(job)) {
    for (slurmctld_resv_t* reservation : reservations) {
      if (least != Obstacle::kNone)
        least = std::min(least, obstacle_in(job, partition, reservation));
    }
  }
  return least;
}

}  // namespace iogate::ctld
