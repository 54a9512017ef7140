#include "plugin/spank/job_info.hpp"

namespace iogate::node {

std::shared_ptr<const job_info_t> ask_about_job(std::uint32_t id) {
  job_info_msg_t* loaded = nullptr;
  if (load_job(&loaded, id) != SLURM_SUCCESS) return nullptr;
  const std::shared_ptr<job_info_msg_t> jobs(loaded, slurm_free_job_info_msg);
  // The id of an array's last task is also that of the whole array.
  for (std::uint32_t i = 0; i < jobs->record_count; ++i) {
    if (job_id_of(jobs->job_array[i]) == id) return {jobs, &jobs->job_array[i]};
  }
  return nullptr;
}

}  // namespace iogate::node
