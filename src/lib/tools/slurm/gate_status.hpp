#pragma once

#include "common/config/config.hpp"
#include "common/state/status.hpp"

namespace iogate {

/// The running gate's status: from slurmctld if it has burst_buffer/iogate, or else from the state
/// folder or the monitor's Listen address. Throws Error, with what was tried, if none answers;
/// it is a StateDirHangs if that is among the causes.
Status fetch_status();
/// From the state folder alone, which does not wait for a slurmctld that is down.
Status read_status(const Config& config);

}  // namespace iogate
