#pragma once

#include <string>

namespace iogate {

/// $SLURM_CONF, or the installed Slurm's default, or the copy that a configless host has.
std::string slurm_conf_path();
/// iogate.conf beside the given slurm.conf. Slurm does not send it to configless hosts, so there it
/// is in Slurm's usual folder.
std::string iogate_conf_path(const std::string& slurm_conf = slurm_conf_path());

}  // namespace iogate
