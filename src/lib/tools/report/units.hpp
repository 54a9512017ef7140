#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/util/time.hpp"

namespace iogate::report {

/// A part is a fraction of 1, and a rate is in bytes per second.
enum class Unit { kNumber, kPart, kSeconds, kRate };

/// The multiple in which values of about this size read best, such as an hour or a GB/s.
struct Multiple {
  double size = 1;
  std::string_view suffix;
};
Multiple multiple_for(double value, Unit unit);

/// Three digits or so, with the unit; "n/a" if empty.
std::string shown(std::optional<double> value, Unit unit = Unit::kNumber);

/// `format` is that of strftime.
std::string utc(Seconds since_1970, const char* format = "%Y-%m-%d %H:%M:%S");

/// Text for an HTML or SVG element or a quoted attribute, cut after `limit` characters.
std::string escaped(std::string_view text, std::size_t limit = 240);

}  // namespace iogate::report
