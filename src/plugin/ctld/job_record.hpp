#pragma once

// Reads and changes Slurm's job records. Every change needs the job write lock.

#include <string>
#include <string_view>
#include <vector>

#include "plugin/ctld/parking.hpp"

namespace iogate::ctld {

inline std::string_view view(const char* text) { return text != nullptr ? text : ""; }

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

std::vector<part_record_t*> partitions_of(const job_record_t* job);
/// The tasks of an array record that could start now; 1 for any other job.
std::uint32_t startable_tasks(const job_record_t* job);

inline bool is_pending(const job_record_t* job) {
  return IS_JOB_PENDING(job) && job->details != nullptr;
}
/// A suspended job keeps its slots, so that resuming it cannot pass the budget.
inline bool holds_slots(const job_record_t* job) {
  return IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job);
}

/// The id under which it was submitted. An array's tasks get new ones as they start.
inline std::uint32_t first_id_of(const job_record_t* job) {
  return job->array_job_id != 0 ? job->array_job_id : job->job_id;
}

/// The first component of a heterogeneous job; any other job itself.
job_record_t* leader_of(job_record_t* job);

/// Calls `action` on each component of a heterogeneous job's leader, or on any other job itself.
template <typename Action>
void for_whole(job_record_t* job, Action action) {
  if (job->het_job_list == nullptr) return action(job);
  for (job_record_t* component : items_in<job_record_t>(job->het_job_list)) action(component);
}

/// See parking.hpp.
void park(job_record_t* job, const std::string& reason);
/// Shows the reason on a job that Slurm is to take for one that waits for nodes.
void keep_in_queue(job_record_t* job, const std::string& reason);
/// Undoes either.
void unpark(job_record_t* job);

/// The part of the job's site factor that iogate put there.
int boost_of(const job_record_t* job);
/// Leaves alone a priority or a site factor that someone else set. Returns whether it changed any.
bool set_boost(job_record_t* job, int boost);
/// Whether the priority plugins let a boost work without overriding anyone.
bool boost_is_possible();

}  // namespace iogate::ctld
