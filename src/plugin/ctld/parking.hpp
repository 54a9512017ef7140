#pragma once

// Slurm leaves a job whose reason is FAIL_BURST_BUFFER_OP out of its scheduling queue, and touches
// neither its priority nor its age. The reason is saved with the job, so the plugins must be able
// to clear it when the gate's library cannot. Nothing here allocates or throws.

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

inline bool has_iogate_text(const job_record_t* job) {
  return job->state_desc != nullptr && std::strncmp(job->state_desc, "iogate", 6) == 0;
}

/// A real burst-buffer failure has a text of its own and sets the priority to 0. Slurm copies a
/// reason between an array's tasks without its text.
inline bool is_parked(const job_record_t* job) {
  return job->state_reason == FAIL_BURST_BUFFER_OP && job->priority != 0 &&
         (job->state_desc == nullptr || has_iogate_text(job));
}

inline void clear_reason(job_record_t* job) {
  job->state_reason = WAIT_NO_REASON;
  xfree(job->state_desc);
}

/// Returns whether the job was parked.
inline bool free_if_parked(job_record_t* job) {
  if (!IS_JOB_PENDING(job) || !is_parked(job)) return false;
  clear_reason(job);
  return true;
}

/// Needs the job write lock.
inline void free_parked_jobs(SlurmList jobs, time_t& last_update) {
  const auto free_one = [](void* job, void* update) {
    if (free_if_parked(static_cast<job_record_t*>(job)))
      *static_cast<time_t*>(update) = time(nullptr);
    return 0;
  };
  if (jobs != nullptr) list_for_each(jobs, free_one, &last_update);
}

}  // namespace iogate::ctld
