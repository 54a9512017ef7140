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

std::string inherited_name(std::string_view stored) {
  std::string as_it_was = without_stars(std::string(stored));
  std::string pattern = without_stars(name_pattern(stored));
  // The jobs of a bare UUID may be of any kind, so they must not speak for those of another.
  if (std::ranges::none_of(pattern, is_letter)) return as_it_was;
  // Only the hash that shown() added keeps two shortened names apart.
  if (pattern.ends_with("~#")) return as_it_was;
  return shown(std::move(pattern));
}

std::string inherited_name_of_job(std::string_view job_name) {
  return inherited_name(shown(without_serials(job_name)));
}

}  // namespace iogate
