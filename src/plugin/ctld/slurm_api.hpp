#pragma once

// Slurm's private headers, and every difference between its releases.

// Included first so that they are not opened inside extern "C".
#include <pthread.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#undef PACKAGE
#undef PACKAGE_BUGREPORT
#undef PACKAGE_NAME
#undef PACKAGE_STRING
#undef PACKAGE_TARNAME
#undef PACKAGE_URL
#undef PACKAGE_VERSION
#undef VERSION

#pragma GCC visibility push(default)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wkeyword-macro"
#pragma clang diagnostic ignored "-Wreserved-user-defined-literal"
#endif
#define operator slurm_operator
extern "C" {
#include <config.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <src/common/assoc_mgr.h>
#include <src/common/job_resources.h>
#include <src/common/xmalloc.h>
#include <src/common/xstring.h>
#include <src/slurmctld/job_scheduler.h>
#include <src/slurmctld/locks.h>
#include <src/slurmctld/slurmctld.h>
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
#include <src/interfaces/select.h>
#else
#include <src/common/select.h>
#endif
}
#undef operator
#pragma GCC diagnostic pop
#pragma GCC visibility pop

#include "plugin/slurm_public.hpp"

#define IOGATE_EXPORT extern "C" __attribute__((visibility("default")))
#define IOGATE_SLURM_SINCE(major, minor) \
  (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

// The parameters of select_p_job_test after the preemption lists.
#if IOGATE_SLURM_SINCE(24, 11)
#define IOGATE_JOB_TEST_TAIL resv_exc_t *excluded, will_run_data_t *will_run
#define IOGATE_JOB_TEST_TAIL_ARGUMENTS excluded, will_run
#elif IOGATE_SLURM_SINCE(23, 11)
#define IOGATE_JOB_TEST_TAIL resv_exc_t* excluded
#define IOGATE_JOB_TEST_TAIL_ARGUMENTS excluded
#else
#define IOGATE_JOB_TEST_TAIL bitstr_t* excluded
#define IOGATE_JOB_TEST_TAIL_ARGUMENTS excluded
#endif

// job_modify can answer the user only from 23.02.
#if IOGATE_SLURM_SINCE(23, 2)
#define IOGATE_JOB_MODIFY_TAIL , char** message
#define IOGATE_JOB_MODIFY_MESSAGE message
#else
#define IOGATE_JOB_MODIFY_TAIL
#define IOGATE_JOB_MODIFY_MESSAGE nullptr
#endif

namespace iogate::ctld {

using SlurmList = decltype(::job_list);

/// Whether the controller has finished starting and is not stopping. The state-saving thread exists
/// only then, and not on standby. Any earlier, setting a priority would load the priority plugin,
/// which takes the job lock again and so ends slurmctld.
inline bool controller_is_up() {
  return slurmctld_config.thread_id_save != 0 && slurmctld_config.shutdown_time == 0;
}

/// Writes jobs and reads the rest. Locks that later releases add are not taken.
constexpr slurmctld_lock_t job_write_locks() {
  slurmctld_lock_t levels{};
  levels.conf = levels.node = levels.part = levels.fed = READ_LOCK;
  levels.job = WRITE_LOCK;
  return levels;
}

/// From 23.11 a reconfigure replaces the process, and the new one has this in its environment.
inline bool is_reconfigured_process() { return secure_getenv("SLURMCTLD_RECONF") != nullptr; }

inline bool wants_whole_nodes(std::uint8_t whole_node) {
#if IOGATE_SLURM_SINCE(24, 5)
  return (whole_node & WHOLE_NODE_REQUIRED) != 0;
#else
  return whole_node == WHOLE_NODE_REQUIRED;
#endif
}

/// Names that are no node are logged and left out.
inline bitstr_t* nodes_named(const char* names) {
  bitstr_t* nodes = nullptr;
#if IOGATE_SLURM_SINCE(24, 11)
  node_name2bitmap(const_cast<char*>(names), true, &nodes, nullptr);
#else
  node_name2bitmap(const_cast<char*>(names), true, &nodes);
#endif
  return nodes;
}

}  // namespace iogate::ctld
