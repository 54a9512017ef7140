#pragma once

#include "common/util/time.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// How much later than now planned a running job could end, before it would reach a reservation or
/// anything that kills it besides its time limit. Needs the read locks of jobs and nodes.
Seconds room_after_end(job_record_t* job);

}  // namespace iogate::ctld
