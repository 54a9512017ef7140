#pragma once

#include "gate/policy/plan.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// Asks Slurm's own checks whether it could start a pending job now, and leaves the job as it was.
/// Slurm tells this by itself only of jobs that are in its queue. Needs scheduler_locks().
Obstacle obstacle_to(job_record_t* job);

}  // namespace iogate::ctld
