#pragma once

// The gate's copy of its last good configuration. From Slurm 23.11 a reconfigure replaces the
// process, and without the copy a mistake in iogate.conf would open the gate.

#include <optional>
#include <string>

#include "common/config/config.hpp"

namespace iogate {

/// What the gate's configuration depends on in slurm.conf.
struct ConfigSource {
  std::string slurm_conf_path;
  std::string scheduler_parameters;
  /// StateSaveLocation, where the copy is kept.
  std::string save_dir;
};

/// Reads iogate.conf and saves the copy. Throws Error for a bad configuration, but not if the copy
/// cannot be saved.
Config load_and_save_config(const ConfigSource& source);
std::optional<Config> load_saved_config(const ConfigSource& source);

}  // namespace iogate
