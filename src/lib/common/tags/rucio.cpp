#include "common/tags/rucio.hpp"

#include <fmt/format.h>

#include <md5.h>
#include <array>
#include <cstdint>

namespace iogate {
namespace {

/// The first two bytes of the MD5 sum, as "/xx/yy".
std::string hash_directories(const std::string& message) {
  std::array<char, MD5_DIGEST_STRING_LENGTH> digits{};
  const std::string_view sum =
      MD5Data(reinterpret_cast<const std::uint8_t*>(message.data()), message.size(), digits.data());
  return fmt::format("/{}/{}", sum.substr(0, 2), sum.substr(2, 2));
}

}  // namespace

std::optional<std::string> rucio_name(std::string_view path) {
  constexpr std::size_t kHashLength = std::string_view("/xx/yy").size();
  constexpr int kMaxScopeParts = 4;
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos || slash <= kHashLength) return std::nullopt;
  const std::string_view hash = path.substr(slash - kHashLength, kHashLength);
  if (hash[0] != '/' || hash[3] != '/') return std::nullopt;

  // The dots of user and group scopes become slashes, so a scope may span several directories.
  std::string_view folder = path.substr(0, slash - kHashLength);
  std::string name = ":" + std::string(path.substr(slash + 1));
  for (int parts = 1; parts <= kMaxScopeParts && !folder.empty(); ++parts) {
    const std::size_t start = folder.rfind('/') + 1;
    name.insert(0, std::string(folder.substr(start)) + (parts > 1 ? "." : ""));
    const bool is_scope = parts == 1 || name.starts_with("user") || name.starts_with("group");
    if (is_scope && hash_directories(name) == hash) return name;
    folder = folder.substr(0, start == 0 ? 0 : start - 1);
  }
  return std::nullopt;
}

}  // namespace iogate
