#pragma once

// A transfer that waits while the job service is away tells the gate itself, so that its job gets
// the time back. The claim travels as a cost query does.

#include <optional>
#include <string>
#include <string_view>

#include "gate/policy/demand.hpp"

namespace iogate {

struct WaitClaim {
  /// No transfer waits this long for a service that is away.
  static constexpr Seconds kLongest{120};

  JobId job = 0;
  /// The wait lasted until now.
  Seconds length{0};
};

/// The batch script that claims.
std::string encode_wait_claim(const WaitClaim& claim);
/// Empty for any other script.
std::optional<WaitClaim> decode_wait_claim(std::string_view script);

/// The answer: how much more the job may lose.
std::string encode_spare_time(Seconds spare);
/// Finds the answer in sbatch's `messages`.
std::optional<Seconds> decode_spare_time(std::string_view messages);

}  // namespace iogate
