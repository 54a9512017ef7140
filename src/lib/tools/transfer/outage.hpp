#pragma once

// When a transfer goes on without the job service. It first gives the service time to restart. The
// transfers then begin one by one, so that they do not all reach the storage together.

#include <sys/types.h>

#include <optional>
#include <random>

#include "common/util/time.hpp"

namespace iogate::transfer {

/// What one user's transfers on one node know of an outage.
struct Outage {
  /// When the next transfer may begin, if the latest is still at work.
  WallTime next_start;
  /// When the first of them was to begin.
  WallTime first_start;
  WallTime updated;
  /// The latest transfer's process.
  pid_t latest = 0;
};

/// No transfer waits longer than this for a service that is away.
inline constexpr Seconds kLongestOutageWait{90};

struct OutageCall {
  pid_t pid = 0;
  /// The service has answered this transfer before, so the outage is new.
  bool has_been_served = false;
  /// Whether Outage::latest still runs.
  bool is_latest_alive = false;
};

/// Gives a transfer its time to begin, and notes that in `outage`.
WallTime plan_start(std::optional<Outage>& outage, const OutageCall& call, WallTime now,
                    std::minstd_rand& random);

/// The same with the Outage in the user's file, which lies among the temporary ones.
WallTime book_start(pid_t pid, bool has_been_served, std::minstd_rand& random);
/// Removes that file, once the service has answered.
void forget_outage();

}  // namespace iogate::transfer
