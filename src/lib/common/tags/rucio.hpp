#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace iogate {

/// "scope:name" if the path ends in "scope/xx/yy/name" and xxyy starts the MD5 sum of that name,
/// which is how Rucio lays out a storage element.
std::optional<std::string> rucio_name(std::string_view path);

}  // namespace iogate
