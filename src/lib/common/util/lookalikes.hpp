#pragma once

// What a word processor or a web page puts in the place of a space or a quote.

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace iogate {

/// These return the position of the first such character, or npos.
inline std::size_t find_any(std::string_view text, std::initializer_list<std::string_view> marks) {
  std::size_t first = std::string_view::npos;
  for (const std::string_view mark : marks) first = std::min(first, text.find(mark));
  return first;
}

inline std::size_t find_special_space(std::string_view text) {
  return find_any(text, {"\u00a0", "\u00ad", "\u2002", "\u2003", "\u2007", "\u2009", "\u200b",
                         "\u202f", "\u3000", "\ufeff"});
}

inline std::size_t find_curly_quote(std::string_view text) {
  return find_any(text,
                  {"\u2018", "\u2019", "\u201a", "\u201c", "\u201d", "\u201e", "\u00ab", "\u00bb"});
}

}  // namespace iogate
