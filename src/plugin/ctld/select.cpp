// Shadows the stock select/cons_tres, which it is linked against and which supplies every symbol
// not defined here. Client commands and node daemons load it too, so it refers to nothing that
// only slurmctld has.

#include <utility>

#include "plugin/ctld/load_library.hpp"
#include "plugin/ctld/parking.hpp"

using iogate::ctld::SlurmList;

namespace {
const iogate::ctld::Hooks* hooks = nullptr;

/// The stock plugin's function of the same name and type as ours.
template <typename Function>
Function* stock(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int init_stock() {
  static auto* const next = stock(init_stock, "init");
  return next();
}
}  // namespace

// With its own version stamp, a wrapper built for another release is skipped for the stock plugin.
IOGATE_EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;

IOGATE_EXPORT int init() {
  const bool in_controller = dlsym(RTLD_DEFAULT, "queue_job_scheduler") != nullptr;
  if (in_controller) hooks = iogate::ctld::load_hooks("..");
  if (hooks != nullptr) hooks->attach(iogate::ctld::Role::kSelect);
  return init_stock();
}

IOGATE_EXPORT int select_p_node_init() {
  static auto* const next = stock(select_p_node_init, __func__);
  if (hooks != nullptr) hooks->activate();
  return next();
}

// Slurm calls this for every job that it has read, as it starts or is reconfigured.
IOGATE_EXPORT int select_p_select_nodeinfo_set(job_record_t* job) {
  static auto* const next = stock(select_p_select_nodeinfo_set, __func__);
  if (hooks == nullptr || !hooks->is_working()) iogate::ctld::free_if_parked(job);
  return next(job);
}

IOGATE_EXPORT int select_p_job_test(job_record_t* job, bitstr_t* nodes, uint32_t min_nodes,
                                    uint32_t max_nodes, uint32_t wanted_nodes, uint16_t mode,
                                    SlurmList candidates, SlurmList* preempted,
                                    IOGATE_JOB_TEST_TAIL) {
  static auto* const next = stock(select_p_job_test, __func__);
  bool repeated = false;
  const auto test = [&](bitstr_t* among, bool may_preempt) {
    // The stock test adds to this list, so a repeat would preempt the jobs of a rejected choice
    // too.
    if (std::exchange(repeated, true) && preempted != nullptr) FREE_NULL_LIST(*preempted);
    return next(job, among, min_nodes, max_nodes, wanted_nodes, mode,
                may_preempt ? candidates : nullptr, preempted, IOGATE_JOB_TEST_TAIL_ARGUMENTS);
  };
  // Slurm's other questions, such as whether the job could ever run, get the stock answer.
  const bool run_now = mode == SELECT_MODE_RUN_NOW;
  const bool backfill = mode == SELECT_MODE_WILL_RUN && (job->bit_flags & BACKFILL_TEST) != 0;
  if (hooks == nullptr || !(run_now || backfill)) return test(nodes, true);
  const auto call = [](const void* bound, bitstr_t* among, bool may_preempt) {
    return (*static_cast<decltype(&test)>(bound))(among, may_preempt);
  };
  return hooks->select(job, nodes, run_now, {call, &test});
}

IOGATE_EXPORT int select_p_job_begin(job_record_t* job) {
  static auto* const next = stock(select_p_job_begin, __func__);
  const int result = next(job);
  if (hooks != nullptr && result == SLURM_SUCCESS) hooks->began(job, iogate::ctld::Role::kSelect);
  return result;
}

IOGATE_EXPORT int select_p_job_fini(job_record_t* job) {
  static auto* const next = stock(select_p_job_fini, __func__);
  if (hooks != nullptr) hooks->ended(job);
  return next(job);
}
