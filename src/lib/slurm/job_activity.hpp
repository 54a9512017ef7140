#pragma once

// For iogate explain: what transfer slots and the brake do to a job that has started.

#include <string>

#include "policy/demand.hpp"
#include "util/json.hpp"

namespace iogate {

/// Asks the job service or, for a job that has ended, usage.json. It adds nothing without
/// JobService, or for a job that the user may not see. Throws Error if the service does not answer.
void add_activity(JobId job, const Config& config, Json& report);

/// The lines for what add_activity() has added.
std::string activity_text(const Json& report);

}  // namespace iogate
