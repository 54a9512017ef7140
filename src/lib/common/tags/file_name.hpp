#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// One file, however it was spelled. It holds no user info or query, so it is safe to log.
struct FileName {
  /// Lower case, with the port unless that is the scheme's default. Empty for a logical name.
  std::string host;
  std::string path;
  /// How the host was reached. It is no part of the file's identity.
  std::string scheme{};

  /// The path alone, or "//host/path". A path that Rucio derived reads "scope:name".
  std::string text() const;
  bool operator==(const FileName& other) const { return host == other.host && path == other.path; }
};

/// Empty for what names no single file: placeholders, wildcards and blank text.
std::optional<FileName> normalise_file_name(std::string_view spelling);

struct FileServer {
  /// Without brackets.
  std::string host;
  /// 0 if the URL gives none, and its scheme has no usual one.
  int port = 0;
};
FileServer server_of(const FileName& file);

/// Identifies a file by its normalised text. Equal to its compact key in a comment.
using FileKey = std::uint64_t;
FileKey file_key(std::string_view normalised);

/// A compact key is this many characters of URL-safe base 64. Keys are joined without a separator.
inline constexpr std::size_t kFileKeyLength = 11;
std::string encode_file_key(FileKey key);
std::optional<std::vector<FileKey>> decode_file_keys(std::string_view text);

/// Whether gLite, DIRAC or a shell would still substitute something in the text.
bool has_placeholder(std::string_view text);

}  // namespace iogate
