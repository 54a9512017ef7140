#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace iogate {

/// As replace_file() with mode 0640, but `reader` may read it too, from outside its group. That
/// takes root or a file system with POSIX ACLs. Without either, the file is still written, and
/// Error says what to do.
void replace_private_file(const std::string& path, std::string_view content,
                          std::optional<uid_t> reader);

}  // namespace iogate
