#pragma once

// For iogate explain: what transfer slots and the brake do to a job that has started.

#include <string>

#include "common/util/json.hpp"
#include "gate/queue/cost_query.hpp"

namespace iogate {

/// What the gate has on record.
void add_lost_time(const CostAnswer& answer, Json& report);

/// Asks the job service about a running job. It adds nothing without JobService, or for a job that
/// the user may not see. Throws Error if the service does not answer.
void add_activity(JobId job, const Config& config, Json& report);

/// The lines for what those two have added.
std::string activity_text(const Json& report);

}  // namespace iogate
