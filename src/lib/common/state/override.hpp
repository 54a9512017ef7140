#pragma once

#include <optional>

#include "common/util/time.hpp"

namespace iogate {

/// What an admin's orders for one resource come to at one moment.
struct Override {
  /// No IO-bound job starts, however long it has waited.
  bool is_closed = false;
  /// The load is ignored. The budget still holds.
  bool is_opened = false;
  std::optional<double> budget{};
  /// When the next planned closure begins.
  std::optional<WallTime> closes_at{};
  /// When the closure in force, or else the next one, ends.
  std::optional<WallTime> reopens_at{};

  bool operator==(const Override&) const = default;
};

}  // namespace iogate
