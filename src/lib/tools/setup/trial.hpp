#pragma once

// Has Slurm judge a slurm.conf before it replaces the site's. Each function throws Error with the
// cause.

#include <string>

#include "tools/setup/draft.hpp"

namespace iogate::setup {

/// Slurm's own parser must accept the file as it is on disk.
void require_accepted(const std::string& slurm_conf);

/// The same for the file as the draft has it.
void require_accepted(Draft& draft, const std::string& slurm_conf);

/// As the draft has it, the file must also load the gate, from plugins that fit this Slurm.
void require_working_gate(Draft& draft, const std::string& slurm_conf);

}  // namespace iogate::setup
