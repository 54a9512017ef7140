#pragma once

#include <string>
#include <vector>

namespace iogate {

/// Where a configured folder is now, since an installation may be staged or moved.
std::string relocated(const std::string& folder);

/// Replaces this process with an installed bash script, whose first argument is the installation's
/// prefix.
[[noreturn]] void exec_script(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace iogate
