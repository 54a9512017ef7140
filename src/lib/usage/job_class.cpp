#include "usage/job_class.hpp"

#include <algorithm>

#include "util/hash.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxPart = 64;
constexpr std::size_t kSerialDigits = 3;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Texts that differ only in what cannot be shown still stay apart.
std::string shown(std::string text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (text.size() <= kMaxPart && std::all_of(text.begin(), text.end(), is_plain)) return text;
  return printable(text, kMaxPart) + '~' + std::to_string(stable_hash(text) % 1000000);
}

}  // namespace

std::string name_pattern(std::string_view name) {
  std::string pattern;
  for (const auto* at = name.begin(); at != name.end();) {
    const auto* digits = std::find_if(at, name.end(), is_digit);
    const auto* end = std::find_if_not(digits, name.end(), is_digit);
    const auto count = static_cast<std::size_t>(end - digits);
    const bool in_word = digits != name.begin() && is_letter(digits[-1]);
    const bool serial = count >= (in_word ? kSerialDigits : 1);
    pattern.append(at, serial ? digits : end);
    if (serial) pattern += '#';
    at = end;
  }
  return shown(std::move(pattern));
}

JobClass class_of(std::string_view site_vo, const Tag& tag, std::string_view name) {
  return {shown(site_vo.empty() ? lower(tag.vo.value_or("")) : lower(site_vo)),
          shown(lower(tag.job_type.value_or(""))), name_pattern(name)};
}

}  // namespace iogate
