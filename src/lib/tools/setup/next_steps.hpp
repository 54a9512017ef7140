#pragma once

// The numbered list with which "iogate setup" ends: what to copy, and what to restart.

#include <string>
#include <vector>

#include "tools/setup/plan.hpp"

namespace iogate::setup {

std::string steps_after_setup(const SlurmConf& slurm, const std::vector<Draft::File>& changes,
                              const Plan& plan);

std::string steps_after_undo(const SlurmConf& slurm, const std::vector<Draft::File>& changes);

}  // namespace iogate::setup
