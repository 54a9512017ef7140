#pragma once

// How the node plugin deals with its failures: it logs them, and the job goes on.

#include <exception>

namespace iogate::node {

/// Writes to slurmd's log, and never to the job's output.
void log_problem(const char* context, const char* cause) noexcept;

/// The one exception barrier.
template <typename Action>
void guarded(const char* context, Action action) noexcept {
  try {
    action();
  } catch (const std::exception& failure) {
    log_problem(context, failure.what());
  }
}

}  // namespace iogate::node
