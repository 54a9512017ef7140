#pragma once

// The arithmetic of giving a job back the time that it has lost. Slurm's limits are whole minutes.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "common/state/delays.hpp"

namespace iogate {

using Minutes = std::chrono::minutes;

/// What a job or a step that has lost this much is owed. It is given a little ahead, so that its
/// limit cannot end before the next figure arrives.
Minutes minutes_owed(Seconds lost);

/// Kept with one run of a job.
struct GivenTime {
  /// The limit that the job would have without iogate. Empty if it has none.
  std::optional<Minutes> asked{};
  Minutes given{0};
  LostTime lost{};

  /// Takes in a change that someone else has made to the job's limit.
  void follow(std::optional<Minutes> limit);
  /// The most that can be given in all, if the job may end `room` later than it now would.
  Minutes most(Seconds room) const;

  bool operator==(const GivenTime&) const = default;
};

std::string encode_given_time(const GivenTime& time);
/// Empty for other text, and for a newer format.
std::optional<GivenTime> decode_given_time(std::string_view text);

}  // namespace iogate
