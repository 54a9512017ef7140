#pragma once

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// iogate check looks for this text in each installed plugin, and in their library.
[[gnu::used]] static const char kBuildStamp[] = "iogate plugin for Slurm " IOGATE_SLURM_VERSION;

enum class Role { kSubmit, kBurstBuffer, kSelect };

/// The values are those of bb_p_job_test_stage_in.
enum class StartAnswer {
  kPassOver = -1,
  /// The job does not start, but backfill reserves nodes for it.
  kNotYet = 0,
  kStart = 1,
};

/// One call of the stock select_p_job_test, with all but the candidate nodes bound.
struct StockTest {
  int (*call)(const void* bound, bitstr_t* nodes, bool may_preempt);
  const void* bound;

  int operator()(bitstr_t* nodes, bool may_preempt) const {
    return call(bound, nodes, may_preempt);
  }
};

/// What the gate's library offers to the plugins. No hook throws: after an internal failure each
/// answers as if iogate were not there.
struct Hooks {
  /// Call from init(), with no controller lock held: it reads the configuration.
  void (*attach)(Role role) noexcept;
  /// The controller has started, taken over or been reconfigured.
  void (*activate)() noexcept;
  /// As activate(), but only if slurm.conf has just been read.
  void (*reconfigured)() noexcept;
  /// False while the library keeps failing. It then holds no job, and the plugins free the parked.
  bool (*is_working)() noexcept;
  /// Returns an xmalloc'ed JSON document. It needs no lock.
  char* (*status)() noexcept;

  // These need the job read lock.
  int (*submit)(job_desc_msg_t* request, uid_t uid, char** message) noexcept;

  // These need the job write lock.
  int (*modify)(job_desc_msg_t* request, job_record_t* job, uid_t uid, char** message) noexcept;
  /// A job has just been made, and Slurm has not yet looked at its place in the queue.
  void (*created)(job_record_t* job) noexcept;
  /// Slurm is checking that a job could ever run, as it does with each new one.
  void (*validating)(job_record_t* job) noexcept;
  /// Parks the job if the answer is kPassOver.
  StartAnswer (*may_start)(job_record_t* job) noexcept;
  int (*select)(job_record_t* job, bitstr_t* nodes, bool run_now, StockTest stock) noexcept;
  void (*began)(job_record_t* job, Role caller) noexcept;
  void (*ended)(job_record_t* job) noexcept;
};

}  // namespace iogate::ctld
