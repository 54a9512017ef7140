#pragma once

// Slurm's private headers, and every difference between its releases.

// Included first so that they are not opened inside extern "C".
#include <pthread.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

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
#include <src/slurmctld/acct_policy.h>
#include <src/slurmctld/job_scheduler.h>
#include <src/slurmctld/licenses.h>
#include <src/slurmctld/locks.h>
#include <src/slurmctld/node_scheduler.h>
#include <src/slurmctld/reservation.h>
#include <src/slurmctld/slurmctld.h>
#include <src/slurmctld/state_save.h>
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
#include <src/interfaces/accounting_storage.h>
#include <src/interfaces/gres.h>
#include <src/interfaces/preempt.h>
#include <src/interfaces/select.h>
#else
#include <src/common/gres.h>
#include <src/common/select.h>
#include <src/common/slurm_accounting_storage.h>
#include <src/slurmctld/preempt.h>
#endif
}
#undef operator
#pragma GCC diagnostic pop
#pragma GCC visibility pop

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

/// The locks of a scheduling pass. Locks that later releases add are not taken.
constexpr slurmctld_lock_t scheduler_locks() {
  slurmctld_lock_t levels{};
  levels.conf = levels.part = levels.fed = READ_LOCK;
  levels.job = levels.node = WRITE_LOCK;
  return levels;
}

struct BitmapFree {
  void operator()(bitstr_t* bitmap) const { FREE_NULL_BITMAP(bitmap); }
};
using Bitmap = std::unique_ptr<bitstr_t, BitmapFree>;

/// Holds the locks on users, associations or QOS that `levels` names.
class AccountingLock {
 public:
  explicit AccountingLock(assoc_mgr_lock_t levels) : levels_(levels) { assoc_mgr_lock(&levels_); }
  AccountingLock(const AccountingLock&) = delete;
  AccountingLock& operator=(const AccountingLock&) = delete;
  ~AccountingLock() { assoc_mgr_unlock(&levels_); }

 private:
  assoc_mgr_lock_t levels_;
};

/// What reservations deny a job on the nodes that it may use.
class Exclusions {
 public:
  Exclusions() = default;
  Exclusions(const Exclusions&) = delete;
  Exclusions& operator=(const Exclusions&) = delete;
#if IOGATE_SLURM_SINCE(23, 11)
  ~Exclusions() { reservation_delete_resv_exc_parts(&parts_); }
  resv_exc_t* for_selection() { return &parts_; }
#else
  ~Exclusions() { FREE_NULL_BITMAP(parts_); }
  bitstr_t* for_selection() { return parts_; }
#endif
  auto* to_fill() { return &parts_; }

 private:
#if IOGATE_SLURM_SINCE(23, 11)
  resv_exc_t parts_{};
#else
  bitstr_t* parts_ = nullptr;
#endif
};

template <typename... Arguments>
int test_selection(Arguments... arguments) {
#if IOGATE_SLURM_SINCE(24, 11)
  return select_g_job_test(arguments..., nullptr);
#else
  return select_g_job_test(arguments...);
#endif
}

/// Whether SelectTypeParameters gives a job all the threads of each core that it gets.
inline bool allots_whole_cores(unsigned parameters) {
#if IOGATE_SLURM_SINCE(25, 11)
  return (parameters & (SELECT_CORE | SELECT_SOCKET)) != 0;
#else
  return (parameters & (CR_CORE | CR_SOCKET)) != 0;
#endif
}

/// Queues the job's changed record for slurmdbd.
inline void update_accounting(job_record_t* job) {
#if IOGATE_SLURM_SINCE(24, 11)
  jobacct_storage_g_job_start(acct_db_conn, job);
#else
  jobacct_storage_job_start_direct(acct_db_conn, job);
#endif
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

/// Empty for a job that has no nodes yet.
inline std::string first_node_of(const job_record_t* job) {
  const bitoff_t first = job->node_bitmap != nullptr ? bit_ffs(job->node_bitmap) : -1;
  if (first < 0) return "";
  bitstr_t* one = bit_alloc(bit_size(job->node_bitmap));
  bit_set(one, first);
  char* name = bitmap2node_name(one);
  std::string copy = name != nullptr ? name : "";
  xfree(name);
  FREE_NULL_BITMAP(one);
  return copy;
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
