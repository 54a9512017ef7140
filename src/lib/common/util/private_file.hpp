#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace iogate {

/// Lets `reader` read a file of mode 0640 from outside its group. That takes root or a file system
/// with POSIX ACLs. Without either, Error says what to do.
void let_read(const std::string& path, std::optional<uid_t> reader);

/// The same for a file that is replaced. It is written even if it cannot be shared.
void replace_private_file(const std::string& path, std::string_view content,
                          std::optional<uid_t> reader);

}  // namespace iogate
