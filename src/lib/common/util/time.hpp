#pragma once

#include <chrono>

namespace iogate {

using Seconds = std::chrono::duration<double>;

/// Decisions use a clock that never jumps. It means nothing outside one boot of one host.
using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

/// Files and reports use the calendar clock.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Seconds>;

inline Time steady_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }
inline double unix_seconds(WallTime time) { return time.time_since_epoch().count(); }
inline WallTime from_unix(double seconds) { return WallTime(Seconds(seconds)); }

}  // namespace iogate
