#pragma once

// Makes StateDir, in which both slurmctld and the monitor write.

#include <string>
#include <vector>

#include "common/config/config.hpp"

namespace iogate::setup {

bool lacks_state_folder(const Config& config);

/// Gives it to SlurmUser and the monitor's group. Throws Error if it cannot.
void make_state_folder(const Config& config, const std::string& slurm_user);

/// What the admin must still do, so that both users can write there.
std::vector<std::string> state_folder_notes(const Config& config, const std::string& slurm_user);

}  // namespace iogate::setup
