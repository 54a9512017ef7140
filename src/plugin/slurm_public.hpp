#pragma once

// Differences between the releases of Slurm's public header, which is all that the SPANK plugin
// uses.

#include <slurm/slurm.h>

namespace iogate {

/// The id of the existing job that a job_desc_msg_t or job_info_t is about.
template <typename Request>
auto& job_id_of(Request& request) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
  return request.step_id.job_id;
#else
  return request.job_id;
#endif
}

/// Asks the controller for a job, even one in a hidden partition. An array's id gives every task.
inline int load_job(job_info_msg_t** answer, uint32_t id) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  slurm_step_id_t job{};
  job.job_id = id;
  job.step_id = job.step_het_comp = NO_VAL;
  return slurm_load_job(answer, job, SHOW_ALL);
#else
  return slurm_load_job(answer, id, SHOW_ALL);
#endif
}

}  // namespace iogate
