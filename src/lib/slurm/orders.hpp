#pragma once

#include <functional>

#include "config/config.hpp"
#include "state/overrides.hpp"

namespace iogate {

/// The overrides that have not expired.
Overrides read_overrides(const Config& config);

/// Changes the overrides file under a lock. The gate follows within a second.
void edit_overrides(const Config& config, const std::function<void(Overrides&)>& edit);

}  // namespace iogate
