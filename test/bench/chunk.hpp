#pragma once

#include <cstddef>

namespace iogate::bench {

/// The server sends one chunk for each '+' that it gets, when the storage model has done that much
/// work. So a client that is paused stops loading the storage.
inline constexpr std::size_t kChunkBytes = 40'000;
/// The work of one chunk on idle storage. The last of a copy may take less.
inline constexpr double kChunkSeconds = 0.04;
/// Every byte of the last chunk. The others are all zero.
inline constexpr char kLastChunk = 1;

}  // namespace iogate::bench
