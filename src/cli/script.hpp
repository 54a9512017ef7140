#pragma once

#include <string>
#include <vector>

namespace iogate {

/// Replaces this process with an installed bash script, whose first argument is the installation's
/// prefix.
[[noreturn]] void exec_script(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace iogate
