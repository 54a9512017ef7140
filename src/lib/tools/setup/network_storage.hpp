#pragma once

// Gives each network file system of this host a StorageName line in iogate.conf.

#include <string>
#include <vector>

#include "node/proc/mounts.hpp"
#include "tools/setup/config_editor.hpp"

namespace iogate::setup {

/// Leaves out the mounts whose traffic an SE has already. Returns what the admin should know.
std::vector<std::string> add_network_storage(ConfigEditor& editor,
                                             const traffic::MountTable& table);

}  // namespace iogate::setup
