#include "common/tags/rucio.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace iogate {
namespace {

using Md5State = std::array<std::uint32_t, 4>;
constexpr std::size_t kBlockBytes = 64;

/// RFC 1321, section 3.4. No library that slurmctld already loads offers MD5.
void add_md5_block(Md5State& state, std::string_view block) {
  constexpr std::array kShifts{7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  static const auto sines = [] {
    std::array<std::uint32_t, 64> table{};
    double angle = 0;
    for (auto& entry : table)
      entry = static_cast<std::uint32_t>(std::abs(std::sin(++angle)) * 0x1p32);
    return table;
  }();
  std::array<std::uint32_t, 16> words{};
  for (std::size_t i = 0; i < kBlockBytes; ++i) {
    words[i / 4] |= std::uint32_t{static_cast<unsigned char>(block[i])} << (i % 4 * 8);
  }
  auto [a, b, c, d] = state;
  for (std::size_t step = 0; step < sines.size(); ++step) {
    const std::size_t round = step / 16;
    const std::array mixed{(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
    const std::array word{step, 5 * step + 1, 3 * step + 5, 7 * step};
    const std::uint32_t sum = a + mixed[round] + sines[step] + words[word[round] % 16];
    a = d;
    d = c;
    c = b;
    b += std::rotl(sum, kShifts[round * 4 + step % 4]);
  }
  state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d};
}

/// The first two bytes of the MD5 sum, as "/xx/yy".
std::string hash_directories(std::string message) {
  const std::uint64_t bits = message.size() * 8;
  message += '\x80';
  while (message.size() % kBlockBytes != kBlockBytes - sizeof bits) message += '\0';
  for (std::size_t i = 0; i < sizeof bits; ++i) message += static_cast<char>(bits >> (i * 8));
  Md5State state{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  for (std::size_t at = 0; at < message.size(); at += kBlockBytes) {
    add_md5_block(state, std::string_view(message).substr(at, kBlockBytes));
  }
  return fmt::format("/{:02x}/{:02x}", state[0] & 0xff, (state[0] >> 8) & 0xff);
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
