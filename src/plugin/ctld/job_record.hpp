#pragma once

// Reads and changes Slurm's job records. Every change needs the job write lock.

#include <string>
#include <string_view>
#include <vector>

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

inline std::string_view view(const char* text) { return text != nullptr ? text : ""; }

std::vector<job_record_t*> jobs_in(SlurmList list);

/// The CPUs that the job asks for. Its cost rests on these, so it is known before nodes are chosen.
std::uint32_t requested_cpus(const job_record_t* job);
/// The tasks of an array record that could start now; 1 for any other job.
std::uint32_t startable_tasks(const job_record_t* job);

inline bool is_pending(const job_record_t* job) {
  return IS_JOB_PENDING(job) && job->details != nullptr;
}
/// A suspended job keeps its slots, so that resuming it cannot pass the budget.
inline bool holds_slots(const job_record_t* job) {
  return IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job);
}
inline bool waits_for_nodes(const job_record_t* job) {
  return job->state_reason == WAIT_RESOURCES || job->state_reason == WAIT_PRIORITY;
}

/// The first component of a heterogeneous job; any other job itself.
job_record_t* leader_of(job_record_t* job);

/// Slurm leaves a job with this reason out of its scheduling queue, and touches neither its
/// priority nor its age. A real burst-buffer failure also sets the priority to 0.
bool is_parked(const job_record_t* job);
void park(job_record_t* job, const std::string& reason);
void unpark(job_record_t* job);

/// The part of the job's site factor that iogate put there.
int boost_of(const job_record_t* job);
/// Leaves alone a priority or a site factor that someone else set. Returns whether it changed any.
bool set_boost(job_record_t* job, int boost);
/// Whether the priority plugins let a boost work without overriding anyone.
bool boost_is_possible();

}  // namespace iogate::ctld
