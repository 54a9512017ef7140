#pragma once

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstdio>

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

enum class Role { kSubmit, kBurstBuffer, kSelect };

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
  void (*deactivate)() noexcept;
  /// Returns an xmalloc'ed JSON document. It needs no lock.
  char* (*status)() noexcept;

  // These need the job read lock.
  int (*submit)(job_desc_msg_t* request, uid_t uid, char** message) noexcept;

  // These need the job write lock.
  int (*modify)(job_desc_msg_t* request, job_record_t* job, uid_t uid, char** message) noexcept;
  /// A job has just been made, and Slurm has not yet looked at its place in the queue.
  void (*created)(job_record_t* job) noexcept;
  /// Parks the job if it may not start.
  bool (*may_start)(job_record_t* job) noexcept;
  int (*select)(job_record_t* job, bitstr_t* nodes, bool run_now, StockTest stock) noexcept;
  void (*began)(job_record_t* job) noexcept;
  void (*ended)(job_record_t* job) noexcept;
};

/// iogate check looks for this text in each installed plugin.
[[gnu::used]] static const char kBuildStamp[] = "iogate plugin for Slurm " IOGATE_SLURM_VERSION;

/// Loads the gate's library from `folder`, relative to the calling plugin's own. It stays loaded,
/// because its threads outlive the plugins. Returns null, and logs why, on failure.
static inline const Hooks* load_hooks(const char* folder) {
  Dl_info self{};
  const char* slash = dladdr(kBuildStamp, &self) != 0 ? std::strrchr(self.dli_fname, '/') : nullptr;
  if (slash == nullptr) return nullptr;
  std::array<char, PATH_MAX> path{};
  (void)std::snprintf(path.data(), path.size(), "%.*s/%s/libiogate-gate.so",
                      static_cast<int>(slash - self.dli_fname), self.dli_fname, folder);
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_NODELETE);
  void* hooks = library != nullptr ? dlsym(library, "iogate_hooks") : nullptr;
  if (hooks == nullptr) error("iogate: the gate is open: %s", dlerror());
  return static_cast<const Hooks*>(hooks);
}

}  // namespace iogate::ctld
