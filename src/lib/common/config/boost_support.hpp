#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/util/text.hpp"

namespace iogate {

/// Why the boost cannot work under these two values of slurm.conf, if it cannot. The boost is a
/// site factor: only the multifactor plugin reads one, and a site-factor plugin would overwrite it.
inline std::optional<std::string> boost_obstacle(std::string_view priority_type,
                                                 std::string_view site_factor_plugin) {
  if (!priority_type.ends_with("multifactor")) return "PriorityType is " + printable(priority_type);
  if (site_factor_plugin.empty() || site_factor_plugin.ends_with("none")) return std::nullopt;
  return "PrioritySiteFactorPlugin owns the site factor";
}

}  // namespace iogate
