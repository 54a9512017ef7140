#pragma once

#include <optional>
#include <string>

#include "common/util/users.hpp"

namespace iogate {

inline constexpr std::size_t kMaxPluginBytes = std::size_t{256} << 20;

/// Loads the gate's library at `path` in a short-lived slurmctld, as SlurmUser if this process may
/// become that user. Throws Error, with the cause, if the plugins could not use the library.
/// Returns why it was not loaded, if this host or this user cannot try.
std::optional<std::string> try_gate_library(const std::string& path,
                                            const std::optional<UnixUser>& slurm_user);

}  // namespace iogate
