#pragma once

// Reads and changes the time limits in Slurm's records. Every change needs the job write lock.

#include "gate/queue/given_time.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// Whether iogate has taken any time from the job's latest run.
bool has_lost_time(const job_record_t* job);
/// In step with the limit that the job has now, whoever has set it.
GivenTime given_time_of(const job_record_t* job);
/// Stores it with a running job, and sets the job's limit to match.
void set_given_time(job_record_t* job, const GivenTime& time);
/// For a job that has been requeued: puts back the limit that was asked for, and forgets the rest.
void restore_time_limit(job_record_t* job);
/// For a job that is starting: the same, and tells the job when its limit will end.
void begin_time_limit(job_record_t* job);

}  // namespace iogate::ctld
