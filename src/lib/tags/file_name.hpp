#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace iogate {

/// One file, however it was spelled. It holds no user info or query, so it is safe to log.
struct FileName {
  /// Lower case, with the port unless that is the scheme's default. Empty for a logical name.
  std::string host;
  std::string path;

  /// The path alone, or "//host/path".
  std::string text() const;
  bool operator==(const FileName&) const = default;
};

/// Empty for what names no single file: placeholders, wildcards and blank text.
std::optional<FileName> normalise_file_name(std::string_view spelling);

/// Identifies a file by its normalised text. Equal to its compact key in a comment.
using FileKey = std::uint64_t;
FileKey file_key(std::string_view normalised);

}  // namespace iogate
