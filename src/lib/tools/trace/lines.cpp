#include "tools/trace/lines.hpp"

#include <algorithm>

#include "common/util/text.hpp"

namespace iogate::trace {

std::optional<std::string_view> Lines::next() {
  while (!rest_.empty()) {
    const auto* end =
        std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(rest_.begin(), end);
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
    ++number_;
    if (!trim(line).empty()) return line;
  }
  return std::nullopt;
}

}  // namespace iogate::trace
