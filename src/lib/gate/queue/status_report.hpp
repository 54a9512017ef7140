#pragma once

#include "common/state/status.hpp"
#include "common/util/log.hpp"
#include "gate/queue/queue_state.hpp"

namespace iogate {

/// Leaves the problem and the counters of the gate's own work to the host.
Status report_status(const QueueState& state, bool shows_vos);

/// Logs the mode, and each resource whose state has changed.
void log_status(const Status& status, Log& log, Time now);

}  // namespace iogate
