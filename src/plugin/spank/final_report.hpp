#pragma once

#include <cstdint>

#include "monitor/usage/measurement.hpp"

namespace iogate::node {

/// Sends a step's measurement to slurmctld, and waits for it. Throws Error with the cause if
/// job_submit/iogate has not taken it.
void send_final_report(std::uint32_t job, const StepReport& report);

}  // namespace iogate::node
