#pragma once

#include <algorithm>
#include <string_view>

/// ASCII character classes. Those of <cctype> follow the locale.
namespace iogate {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_alnum(char c) { return is_letter(c) || is_digit(c); }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }
constexpr bool is_one_of(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

/// The start of `text` for as long as `belongs` holds.
template <typename Predicate>
constexpr std::string_view leading(std::string_view text, Predicate belongs) {
  return {text.begin(), std::find_if_not(text.begin(), text.end(), belongs)};
}

}  // namespace iogate
