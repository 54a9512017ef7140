#pragma once

#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/config/paths.hpp"

namespace iogate {

inline constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;

Config load_config(const std::string& path, const Settings& settings);

/// iogate.conf (at `path`, or beside slurm.conf) with the settings of slurm.conf, if that exists.
Config load_site_config(const std::optional<std::string>& path = std::nullopt);
/// The iogate_mode of slurm.conf, whatever else is wrong in it. Empty if that cannot be told.
std::optional<Mode> load_site_mode();

}  // namespace iogate
