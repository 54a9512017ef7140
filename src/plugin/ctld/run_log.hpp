#pragma once

// Takes the starts and ends of jobs from the hooks to the thread that writes runs.jsonl.

#include <mutex>
#include <vector>

#include "common/state/runs.hpp"
#include "gate/policy/classify.hpp"
#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// Any thread may call it, and no call waits for the disk.
class RunLog {
 public:
  /// Both do nothing where no job service measures jobs.
  void began(const job_record_t* job, const Classification& weighed, Seconds held);
  void ended(const job_record_t* job, const Classification& weighed);

  std::vector<Run> take();
  /// For runs that could not be written.
  void put_back(std::vector<Run> runs);

 private:
  void add(Run run);

  std::mutex mutex_;
  std::vector<Run> runs_;
};

}  // namespace iogate::ctld
