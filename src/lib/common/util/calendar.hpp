#pragma once

// Times and durations as Slurm's commands write them, in the local time zone.

#include <optional>
#include <string>
#include <string_view>

#include "common/util/time.hpp"

namespace iogate {

/// Such as 2025-03-01T14:05:00.
std::string local_time(WallTime time);

/// The same moment on the steady clock. One in the future is taken for now.
Time steady_time_of(WallTime time);

/// Seconds, a number with s, m, h or d, or [D-]HH:MM:SS. Empty for anything else.
std::optional<Seconds> parse_duration(std::string_view text);

/// Which day a time without a date means.
enum class Tense { kFuture, kPast };
/// The forms of sbatch --begin, such as now+30minutes, tomorrow, 16:00 or 2025-03-01T14:05.
std::optional<WallTime> parse_time(std::string_view text, WallTime now, Tense tense);

}  // namespace iogate
