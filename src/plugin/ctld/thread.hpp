#pragma once

#include <csignal>
#include <thread>

#include "common/util/time.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// Repeats `step` until it returns false, on a thread that takes none of slurmctld's signals. The
/// thread is never joined: Slurm unloads plugins while it holds locks that it may wait for.
template <typename Step>
void start_thread(const char* name, Step step) {
  std::thread([name, step] {
    constexpr Seconds kPauseAfterFailure{5};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), name);
    for (;;) {
      try {
        if (!step()) return;
      } catch (const std::exception& failure) {
        error("iogate: internal error in %s: %s", name, failure.what());
        std::this_thread::sleep_for(kPauseAfterFailure);
      }
    }
  }).detach();
}

}  // namespace iogate::ctld
