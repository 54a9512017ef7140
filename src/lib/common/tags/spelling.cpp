#include "common/tags/spelling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/tags/characters.hpp"
#include "common/tags/tag.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

/// The other tags are everyday words in other people's comments.
constexpr std::array<std::string_view, 7> kNames{
    "IOWeight", "CPUWeight", "IOBound", "CPUBound", "IOStreams", "ioIntensity", "StorageElement"};

/// One letter is wrong, missing, extra or swapped with its neighbour, or none is.
bool is_near(std::string_view word, std::string_view name) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(word, name).in1 - word.begin());
  // Another first letter makes another word, such as gpuweight.
  if (same == 0) return false;
  const auto rest_fits = [&](std::size_t own, std::size_t other) {
    return same + own <= word.size() && same + other <= name.size() &&
           word.substr(same + own) == name.substr(same + other);
  };
  return rest_fits(0, 0) || rest_fits(1, 1) || rest_fits(0, 1) || rest_fits(1, 0) ||
         (rest_fits(2, 2) && word[same] == name[same + 1] && word[same + 1] == name[same]);
}

}  // namespace

std::string spelling_hint(std::string_view comment) {
  const auto is_word = [](char c) { return is_alnum(c) || c == '_' || c == '-'; };
  for (std::string_view rest = comment; !rest.empty();) {
    const std::string_view word = leading(rest, is_word);
    rest.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (word.empty()) continue;
    const std::string_view sign =
        rest.substr(std::min(rest.find_first_not_of(" \"'"), rest.size()), 1);
    if ((sign != "=" && sign != ":") || (sign == "=" && is_tag_attribute(word))) continue;
    std::string letters = lower(word);
    std::erase_if(letters, [](char c) { return !is_alnum(c); });
    for (const std::string_view name : kNames) {
      if (is_near(letters, lower(name)))
        return fmt::format("'{}{}' is not a tag; did you mean {}=?", printable(word), sign, name);
    }
  }
  return "";
}

}  // namespace iogate
