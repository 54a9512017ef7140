#pragma once

#include <cstdint>
#include <string_view>

namespace iogate {

/// 64-bit FNV-1a. Job comments store these values, so the function must never change.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

/// Combines two values into one well-spread value. The order matters.
constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  std::uint64_t value = first * 0x9e3779b97f4a7c15 + second + 1;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace iogate
