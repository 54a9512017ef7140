#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/override.hpp"
#include "util/time.hpp"

namespace iogate {

/// What an admin has ordered without a reconfigure. Commands write it and the gate reads it.
struct Overrides {
  struct Entry {
    std::string resource;
    Override order;
    std::optional<WallTime> until;
    std::string reason;
  };

  std::vector<Entry> entries;
  /// The gate lets through the jobs that were eligible by this time.
  std::optional<WallTime> released_at;
};

std::string describe(const Overrides::Entry& entry, WallTime now);

std::string overrides_path(const std::string& state_dir);
std::string encode_overrides(const Overrides& overrides);
/// Throws Error for a damaged file or a newer format.
Overrides decode_overrides(std::string_view text);

}  // namespace iogate
