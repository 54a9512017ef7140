#pragma once

// Differences between the releases of Slurm's public header, which is all that the SPANK plugin
// uses.

#include <slurm/slurm.h>

namespace iogate {

/// The id of the existing job that a job_desc_msg_t is about.
template <typename Request>
auto& job_id_of(Request& request) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
  return request.step_id.job_id;
#else
  return request.job_id;
#endif
}

}  // namespace iogate
