#pragma once

#include <string>
#include <vector>

#include "common/service/messages.hpp"

namespace iogate::transfer {

/// The URLs among a command's arguments, then the absolute paths, and then the words that may be
/// relative ones. It looks inside "if=PATH" and the script of "sh -c" too. No token is kept.
std::vector<service::Location> locations_in(const std::vector<std::string>& arguments);

/// Adds the hosts' addresses, follows the paths from `folder` and through symbolic links, and drops
/// the bare words that name no file. It waits for the name service and the file systems.
void look_up(std::vector<service::Location>& locations, const std::string& folder);

}  // namespace iogate::transfer
