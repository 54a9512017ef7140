#include "plugin/ctld/job_cpus.hpp"

#include <algorithm>

#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

std::uint64_t given(std::uint32_t value) { return value == NO_VAL ? 0 : value; }
std::uint64_t given(std::uint16_t value) { return value == NO_VAL16 ? 0 : value; }
std::uint64_t divide_up(std::uint64_t count, std::uint64_t by) { return (count + by - 1) / by; }

/// From --cpus-per-gpu, or from DefCpuPerGPU if the job names no CPUs.
std::uint64_t cpus_for_gpus(const job_record_t* job, std::uint64_t nodes, std::uint64_t tasks) {
  const bool takes_default = given(job->details->orig_cpus_per_task) == 0;
  std::uint64_t cpus = 0;
  for (const gres_state_t* state : items_in<gres_state_t>(job->gres_list_req)) {
    const auto* wanted = static_cast<const gres_job_state_t*>(state->gres_data);
    const std::uint64_t fallback = takes_default ? wanted->def_cpus_per_gres : 0;
    const std::uint64_t each = wanted->cpus_per_gres != 0 ? wanted->cpus_per_gres : fallback;
    cpus += each * std::max({wanted->gres_per_job, nodes * wanted->gres_per_node,
                             nodes * wanted->gres_per_socket, tasks * wanted->gres_per_task});
  }
  return cpus;
}

/// Rounds each node's CPUs up to whole cores.
std::uint64_t with_threads(const job_record_t* job, const part_record_t* partition,
                           std::uint64_t cpus, std::uint64_t nodes) {
  const std::uint64_t threads = partition->max_cpu_cnt / std::max(partition->max_core_cnt, 1U);
  if (threads <= 1 || !allots_whole_cores(slurm_conf.select_type_param | partition->cr_type))
    return cpus;
  // With --hint=nomultithread a job uses fewer threads of each core, and so gets more cores.
  const multi_core_data_t* layout = job->details->mc_ptr;
  const std::uint64_t wanted = layout != nullptr ? given(layout->threads_per_core) : 0;
  const std::uint64_t used = wanted != 0 ? std::min(wanted, threads) : threads;
  return std::max(divide_up(cpus, used), nodes * divide_up(cpus / nodes, used)) * threads;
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
      std::max({given(details->num_tasks), nodes * given(details->ntasks_per_node), nodes});
  const std::uint64_t asked =
      std::max({given(details->min_cpus), nodes * given(details->pn_min_cpus), nodes,
                details->overcommit == 0 ? tasks * given(details->cpus_per_task) : 0,
                cpus_for_gpus(job, nodes, tasks)});
  if (!known) return asked;
  return std::max(with_threads(job, partition, asked, nodes),
                  whole ? nodes * partition->total_cpus / partition->total_nodes : 0);
}

}  // namespace

std::uint32_t expected_cpus(const job_record_t* job) {
  if (job->details == nullptr) return 1;
  std::uint64_t cpus = cpus_in(job, job->part_ptr);
  // Slurm changes part_ptr as it tries each partition, and the cost must not change with it.
  for (const part_record_t* partition : items_in<part_record_t>(job->part_ptr_list)) {
    cpus = std::max(cpus, cpus_in(job, partition));
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(cpus, NO_VAL));
}

}  // namespace iogate::ctld
