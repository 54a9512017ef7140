#include "plugin/ctld/load_library.hpp"

namespace {
const iogate::ctld::Hooks* hooks = nullptr;
}  // namespace

IOGATE_EXPORT const char plugin_name[] = "iogate tag check";
IOGATE_EXPORT const char plugin_type[] = "job_submit/iogate";
IOGATE_EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;

IOGATE_EXPORT int init() {
  hooks = iogate::ctld::load_hooks(".");
  if (hooks != nullptr) hooks->attach(iogate::ctld::Role::kSubmit);
  return SLURM_SUCCESS;
}

IOGATE_EXPORT int fini() { return SLURM_SUCCESS; }

IOGATE_EXPORT int job_submit(job_desc_msg_t* request, uint32_t uid, char** message) {
  return hooks != nullptr ? hooks->submit(request, uid, message) : SLURM_SUCCESS;
}

IOGATE_EXPORT int job_modify(job_desc_msg_t* request, job_record_t* job,
                             uint32_t uid IOGATE_JOB_MODIFY_TAIL) {
  if (hooks == nullptr) return SLURM_SUCCESS;
  return hooks->modify(request, job, uid, IOGATE_JOB_MODIFY_MESSAGE);
}
