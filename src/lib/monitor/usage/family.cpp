#include "monitor/usage/family.hpp"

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

bool is_in_family(std::string_view name, std::string_view family) {
  const std::size_t star = family.find('*');
  const std::string_view after = family.substr(star + 1);
  if (name.size() < family.size() || !name.starts_with(family.substr(0, star)) ||
      !name.ends_with(after)) {
    return false;
  }
  return std::all_of(name.begin() + star, name.end() - after.size(), is_in_word);
}

bool is_one_off(const JobClass& jobs, const History& history) {
  // A sample may be run again once, after a failure.
  return history.total_jobs <= 2 && jobs.name.find('*') == std::string::npos;
}

}  // namespace iogate
