#pragma once

#include <functional>

#include "common/config/config.hpp"
#include "common/state/overrides.hpp"

namespace iogate {

/// The overrides that have not expired. Throws StateDirHangs, or another Error.
Overrides read_overrides(const Config& config);

/// Changes the overrides file under a lock, and returns its new content. The gate follows within a
/// second. `edit` runs in a child process: see access_state.
Overrides edit_overrides(const Config& config, const std::function<void(Overrides&)>& edit);

}  // namespace iogate
