#pragma once

// The search for the heaviest runs of a time that has too many to read. It makes two estimates of
// each run's stream time, and reads the true figures of those that come out best.

#include "monitor/record/use_reader.hpp"

namespace iogate::use_reading {

/// Only so many of the result's heaviest can be trusted to be the heaviest of all.
inline constexpr std::size_t kMostFound = 100;

RunsUse use_of_heaviest_runs(Reader& reader);

}  // namespace iogate::use_reading
