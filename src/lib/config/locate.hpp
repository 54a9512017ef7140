#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"
#include "config/paths.hpp"

namespace iogate {

inline constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;

Config load_config(const std::string& path, const Settings& settings);

/// iogate.conf (at `path`, or beside slurm.conf) with the settings of slurm.conf, if that exists.
Config load_site_config(const std::optional<std::string>& path = std::nullopt);

}  // namespace iogate
