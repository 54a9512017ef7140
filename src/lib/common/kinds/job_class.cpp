#include "common/kinds/job_class.hpp"

#include <algorithm>

#include "common/kinds/name_pattern.hpp"
#include "common/kinds/random_word.hpp"
#include "common/util/hash.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxPart = 64;

/// Texts that differ only in what cannot be shown still stay apart.
std::string shown(std::string text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (text.size() <= kMaxPart && std::all_of(text.begin(), text.end(), is_plain)) return text;
  const std::string mark = '~' + std::to_string(stable_hash(text) % 1000000);
  // Stored classes have this spelling.
  std::ranges::replace_if(
      text, [&](char c) { return !is_plain(c); }, '?');
  return printable(text, kMaxPart) + mark;
}

/// A star in a class name marks a family.
std::string without_stars(std::string name) {
  std::ranges::replace(name, '*', '#');
  return name;
}

}  // namespace

std::string class_name(std::string_view name, std::string_view comment) {
  return shown(without_stars(kind_of_work(name, comment)));
}

JobClass class_of(std::string_view site_vo, const Tag& tag, std::string_view name,
                  std::string_view comment) {
  return {shown(site_vo.empty() ? lower(tag.vo.value_or("")) : lower(site_vo)),
          shown(lower(tag.job_type.value_or(""))), class_name(name, comment)};
}

bool is_nameless(std::string_view class_name) { return says_nothing(class_name); }

std::string current_class_name(std::string_view stored) {
  // A family keeps its star and a rule its whole name. Only its hash tells a shortened name from
  // others.
  if (stored.find_first_of("*~") != std::string_view::npos || stored.starts_with("rule_"))
    return std::string(stored);
  std::string pattern = name_pattern(stored);
  // The jobs of a bare UUID may be of any kind, so they must not speak for those of another.
  return std::ranges::any_of(pattern, is_letter) ? shown(std::move(pattern)) : std::string(stored);
}

}  // namespace iogate
