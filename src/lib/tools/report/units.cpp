#include "tools/report/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <ctime>

namespace iogate::report {

Multiple multiple_for(double value, Unit unit) {
  const auto largest = [value](double least, std::initializer_list<Multiple> multiples) {
    Multiple chosen = *multiples.begin();
    for (const Multiple& multiple : multiples) {
      if (std::abs(value) >= least * multiple.size) chosen = multiple;
    }
    return chosen;
  };
  switch (unit) {
    case Unit::kPart:
      return {0.01, "%"};
    case Unit::kSeconds:
      return largest(3, {{1, " s"}, {60, " min"}, {3600, " h"}, {86400, " d"}});
    case Unit::kRate:
      return largest(
          1, {{1, " B/s"}, {1e3, " kB/s"}, {1e6, " MB/s"}, {1e9, " GB/s"}, {1e12, " TB/s"}});
    case Unit::kNumber:
      break;
  }
  return {};
}

std::string shown(std::optional<double> value, Unit unit) {
  if (!value) return "n/a";
  const auto [size, suffix] = multiple_for(*value, unit);
  const double scaled = *value / size;
  const bool whole = std::abs(scaled) >= 100 && std::abs(scaled) < 1e15;
  return whole ? fmt::format("{:.0f}{}", scaled, suffix) : fmt::format("{:.3g}{}", scaled, suffix);
}

std::string utc(Seconds since_1970, const char* format) {
  const auto time = static_cast<std::time_t>(since_1970.count());
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::string escaped(std::string_view text, std::size_t limit) {
  std::string out;
  std::size_t characters = 0;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool continues = (byte & 0xC0U) == 0x80U;
    if (!continues && ++characters > limit) return out + "&#8230;";
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      out += fmt::format("&#{};", byte);
    } else {
      out += byte < ' ' ? ' ' : c;
    }
  }
  return out;
}

}  // namespace iogate::report
