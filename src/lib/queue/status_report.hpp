#pragma once

#include "queue/queue_state.hpp"
#include "state/status.hpp"
#include "util/log.hpp"

namespace iogate {

/// Leaves the problem and the counters of the gate's own work to the host.
Status report_status(const QueueState& state, bool shows_vos);

/// Logs the mode, and each resource whose state has changed.
void log_status(const Status& status, Log& log, Time now);

}  // namespace iogate
