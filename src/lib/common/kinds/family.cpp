#include "common/kinds/family.hpp"

#include <algorithm>

#include "common/kinds/random_word.hpp"

namespace iogate {

std::vector<std::string> families_of(std::string_view name) {
  std::vector<std::string> families;
  std::size_t named = 0;
  for (const auto* at = name.begin(); at != name.end();) {
    const auto* word = std::find_if(at, name.end(), is_in_word);
    at = std::find_if_not(word, name.end(), is_in_word);
    if (std::none_of(word, at, is_letter)) continue;
    // An extension alone, as in "*.sh", says nothing of the work.
    const bool is_extension = at == name.end() && word != name.begin() && word[-1] == '.';
    named += is_extension && at - word <= 6 && named == 1 ? 0 : 1;
    families.push_back(std::string(name.begin(), word) + '*' + std::string(at, name.end()));
  }
  if (named < 2 && !families.empty()) families.erase(families.begin());
  return families;
}

}  // namespace iogate
