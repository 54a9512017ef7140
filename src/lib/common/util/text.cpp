#include "common/util/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <locale>

namespace iogate {
namespace {
char fold(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// The bytes of the first character, or 0 if they are not UTF-8, or it is one that steers a
/// terminal or the direction of text.
std::size_t visible_length(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return 1;
  // The C library's decoder would follow the locale, which slurmctld does not set.
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* written = nullptr;
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = begin;
  std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .in(state, begin, begin + text.size(), end, &code, &code + 1, written);
  const bool is_hidden = code <= 0x9F || (code >= 0x200B && code <= 0x200F) ||
                         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2060 && code <= 0x206F) ||
                         (code >= 0xD800 && code <= 0xDFFF) || code == 0xFEFF;
  return is_hidden ? 0 : static_cast<std::size_t>(end - begin);
}

}  // namespace

bool iequals(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char a, char b) { return fold(a) == fold(b); });
}

bool istarts_with(std::string_view text, std::string_view prefix) {
  return iequals(text.substr(0, prefix.size()), prefix);
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), fold);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  while (!(text = trim(text)).empty()) {
    std::string& word = words.emplace_back();
    while (!text.empty() && text[0] != ' ' && text[0] != '\t') {
      const bool quoted = text[0] == '"' || text[0] == '\'';
      const std::size_t last = quoted ? text.find(text[0], 1) : 0;
      if (last == std::string_view::npos) return {};
      word += quoted ? text.substr(1, last - 1) : text.substr(0, 1);
      text.remove_prefix(last + 1);
    }
  }
  return words;
}

std::string counted(double number, std::string_view noun) {
  return fmt::format("{:.12g} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string printable(std::string_view text, std::size_t limit) {
  std::string result;
  for (std::size_t size = 0; !text.empty(); text.remove_prefix(std::max<std::size_t>(size, 1))) {
    size = visible_length(text);
    if (result.size() + std::max<std::size_t>(size, 1) > limit) return result + "...";
    result += size > 0 ? text.substr(0, size) : "?";
  }
  return result;
}

}  // namespace iogate
