// Slurm asks its burst-buffer plugin about every job just before it selects nodes, and passes over
// a job that is refused without closing the partition. iogate stages no data.

#include "plugin/ctld/load_library.hpp"
#include "plugin/ctld/parking.hpp"

namespace {
const iogate::ctld::Hooks* hooks = nullptr;

constexpr int kReady = 1;

int job_ended(job_record_t* job) {
  if (hooks != nullptr) hooks->ended(job);
  return SLURM_SUCCESS;
}
}  // namespace

IOGATE_EXPORT const char plugin_name[] = "iogate storage-aware admission";
IOGATE_EXPORT const char plugin_type[] = "burst_buffer/iogate";
IOGATE_EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;

IOGATE_EXPORT int init() {
  hooks = iogate::ctld::load_hooks(".");
  if (hooks != nullptr) hooks->attach(iogate::ctld::Role::kBurstBuffer);
  return SLURM_SUCCESS;
}

IOGATE_EXPORT int fini() { return SLURM_SUCCESS; }

// Slurm calls this once it has read the jobs, and then before its periodic passes.
IOGATE_EXPORT int bb_p_load_state(bool starting) {
  if (hooks != nullptr && starting) hooks->activate();
  if (hooks == nullptr || !hooks->is_working())
    iogate::ctld::free_parked_jobs(job_list, last_job_update);
  return SLURM_SUCCESS;
}

// Slurm also calls this when an association or a QOS is removed.
IOGATE_EXPORT int bb_p_reconfig() {
  if (hooks != nullptr) hooks->reconfigured();
  return SLURM_SUCCESS;
}

IOGATE_EXPORT int bb_p_job_validate2(job_record_t* job, char** /*message*/) {
  if (hooks != nullptr) hooks->created(job);
  return SLURM_SUCCESS;
}

IOGATE_EXPORT int bb_p_job_test_stage_in(job_record_t* job, bool test_only) {
  if (hooks == nullptr) return kReady;
  if (!test_only || (job->bit_flags & BACKFILL_SCHED) != 0)
    return static_cast<int>(hooks->may_start(job));
  // A refusal at submission would skip Slurm's check that the job can ever run.
  hooks->validating(job);
  return kReady;
}

IOGATE_EXPORT int bb_p_job_begin(job_record_t* job) {
  if (hooks != nullptr) hooks->began(job, iogate::ctld::Role::kBurstBuffer);
  return SLURM_SUCCESS;
}

IOGATE_EXPORT int bb_p_job_revoke_alloc(job_record_t* job) { return job_ended(job); }
IOGATE_EXPORT int bb_p_job_start_stage_out(job_record_t* job) { return job_ended(job); }
IOGATE_EXPORT int bb_p_job_cancel(job_record_t* job) { return job_ended(job); }

// The calls below ignore their arguments, so one definition serves every release.
IOGATE_EXPORT char* bb_p_get_status() { return hooks != nullptr ? hooks->status() : nullptr; }
IOGATE_EXPORT uint64_t bb_p_get_system_size() { return 0; }
IOGATE_EXPORT int bb_p_state_pack() { return SLURM_SUCCESS; }
IOGATE_EXPORT int bb_p_job_validate() { return SLURM_SUCCESS; }
IOGATE_EXPORT void bb_p_job_set_tres_cnt() {}
IOGATE_EXPORT time_t bb_p_job_get_est_start() { return 0; }
IOGATE_EXPORT int bb_p_job_try_stage_in() { return SLURM_SUCCESS; }
IOGATE_EXPORT int bb_p_job_test_post_run() { return kReady; }
IOGATE_EXPORT int bb_p_job_test_stage_out() { return kReady; }
IOGATE_EXPORT int bb_p_run_script() { return SLURM_SUCCESS; }
IOGATE_EXPORT char* bb_p_xlate_bb_2_tres_str() { return nullptr; }

IOGATE_EXPORT char* bb_p_build_het_job_script(char* script) { return xstrdup(script); }
