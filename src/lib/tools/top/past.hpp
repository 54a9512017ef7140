#pragma once

// The rows of iogate top for a time in the past, from the record of jobs.

#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "tools/top/rows.hpp"

namespace iogate::top {

struct PastQuestion {
  WallTime since;
  WallTime until;
  Grouping grouping = Grouping::kJob;
  std::optional<std::string> storage{};
  std::optional<int> limit{};
  /// As for ask_record().
  std::optional<std::string> service{};
};

/// The rates are means over the whole time. Throws Error if the record cannot be asked.
View look_back(const Config& config, const PastQuestion& question);

}  // namespace iogate::top
