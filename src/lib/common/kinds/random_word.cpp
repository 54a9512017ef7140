#include "common/kinds/random_word.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace iogate {
namespace {

/// mktemp's six characters are the shortest random part in common use.
constexpr std::size_t kShortest = 6;
/// So many hexadecimal digits in a row are a hash, whatever stands before them.
constexpr std::size_t kSureHash = 12;

/// For each letter, those that often follow it: the 300 commonest pairs in the names of Debian's
/// packages. They make up 91% of the pairs there, and 44% of random ones.
constexpr std::array<std::uint32_t, 26> kFollowers = [] {
  constexpr std::string_view kTable =
      "bcdfgiklmnprstuvwy aceilorsu acdehiklmoprstu abcdefgilmoprsu abcdefgilmnoprstvwxy "
      "aefilorstu aeghilnoprstu aeiot abcdefgklmnoprstvxz aes aefios acdeilopstuy abcdeilmopstu "
      "acdefgiklnopstuvy abcdfgiklmnoprstuvwx acdeghilmoprstuy tu abcdefgiklmnoprstuvy "
      "acdehiklmnopqstuwy acdefhiklmoprstuwy abcdegilmnprst aei aeio empt alnps e";
  std::array<std::uint32_t, 26> followers{};
  std::size_t letter = 0;
  for (const char c : kTable) {
    if (c == ' ') {
      ++letter;
    } else {
      followers.at(letter) |= 1U << (c - 'a');
    }
  }
  return followers;
}();

int place_in_alphabet(char letter) { return (letter | ' ') - 'a'; }

bool is_hex(char c) { return is_numeral(c) || (is_letter(c) && place_in_alphabet(c) < 6); }

bool is_rare_pair(char first, char second) {
  return (kFollowers.at(place_in_alphabet(first)) >> place_in_alphabet(second) & 1U) == 0;
}

bool is_hash(std::string_view word, bool is_first) {
  const std::size_t length = word.size() + 2 * std::ranges::count(word, '#');
  if (length < kShortest + (is_first ? 1 : 0) || !std::ranges::all_of(word, is_hex)) return false;
  if (std::ranges::any_of(word, is_lower) && std::ranges::any_of(word, is_upper)) return false;
  // "facade" and "cfd2024" are spelled in hexadecimal by chance.
  const auto* digit = std::ranges::find_if(word, is_numeral);
  const bool may_be_name = std::all_of(digit, word.end(), is_numeral);
  return !may_be_name || length >= (is_first ? kSureHash : 8);
}

/// How unusual the numbers in a word are. Names end in one, have one inside as "hdf5copy" does,
/// and have a 2 for "to".
std::size_t odd_numbers(std::string_view word) {
  std::size_t count = 0;
  for (const auto* at = std::ranges::find_if(word, is_numeral); at != word.end();) {
    const auto* end = std::find_if_not(at, word.end(), is_numeral);
    const auto* next = std::find_if(end, word.end(), is_numeral);
    const bool is_to = *at == '2' && end - at == 1 && at != word.begin() && next - end > 1;
    if (end != word.end() && !is_to) count += count == 0 && next - end > 1 ? 1 : 2;
    at = next;
  }
  return count;
}

/// How many neighbouring letters are unlike those in a name that a person chose.
std::size_t odd_letters(std::string_view word) {
  // In "CWLJob" and "RunVEP" the capitals are an abbreviation, which any letters may be.
  const bool abbreviates =
      std::ranges::none_of(word, is_numeral) && std::ranges::any_of(word, is_lower);
  std::size_t count = 0;
  for (std::size_t i = 1; i < word.size(); ++i) {
    const char before = word[i - 1];
    const char here = word[i];
    if (is_numeral(before) || is_numeral(here) || before == here) continue;
    const std::string_view rest = word.substr(i + 1);
    if (is_lower(before) && is_upper(here)) {
      const bool begins_word = rest.size() > 1 && is_lower(rest[0]) && is_lower(rest[1]);
      count += begins_word ? 0 : 1;
    } else if (!abbreviates || !is_upper(here)) {
      const bool ends_capitals =
          i > 1 && is_upper(word[i - 2]) && is_upper(before) && is_lower(here);
      count += ends_capitals || is_rare_pair(before, here) ? 1 : 0;
    }
  }
  return count;
}

bool is_random(std::string_view word, bool is_first) {
  if (word.size() < kShortest) return false;
  const std::size_t odd = odd_numbers(word) + odd_letters(word);
  // Abbreviations such as "gatkbqsr" are as odd as random letters, but rarely as long.
  const bool one_case = std::ranges::all_of(word, is_lower) || std::ranges::all_of(word, is_upper);
  const std::size_t least = one_case || is_first ? 6 : 3;
  return odd >= least && 5 * odd >= 2 * (word.size() - 1);
}

}  // namespace

std::size_t uuid_length(std::string_view text) {
  std::size_t at = 0;
  for (const std::size_t digits : {8, 4, 4, 4, 12}) {
    if (at > 0 && (at == text.size() || (text[at] != '-' && text[at] != '_'))) return 0;
    const std::string_view rest = text.substr(at == 0 ? 0 : ++at);
    const std::string_view group(rest.begin(), std::ranges::find_if_not(rest, is_hex));
    const bool shortened = group.size() < digits && group.find('#') != std::string_view::npos;
    if (group.size() != digits && !shortened) return 0;
    at += group.size();
  }
  // Five numbers in a row are a date and a time.
  return text.substr(0, at).find_first_not_of("#-_") == std::string_view::npos ? 0 : at;
}

std::size_t random_part(std::string_view word, bool is_first) {
  // Most words are short, and this runs for every queued job.
  if (word.size() < kShortest && word.find('#') == std::string_view::npos) return word.size();
  if (is_hash(word, is_first)) return 0;
  const auto hex = static_cast<std::size_t>(std::find_if_not(word.rbegin(), word.rend(), is_hex) -
                                            word.rbegin());
  const std::string_view tail = word.substr(word.size() - hex);
  if (hex >= kSureHash && !std::ranges::all_of(tail, is_numeral)) {
    // In "job3fa8…" the b may be the name's or the hash's. Digests come in a few lengths.
    for (const std::size_t digest : {64, 40, 32, 16, 12}) {
      if (hex >= digest && hex <= digest + 3) return word.size() - digest;
    }
    return word.size() - hex;
  }
  return is_random(word, is_first) ? 0 : word.size();
}

bool is_plain_word(std::string_view word) {
  return std::ranges::all_of(word, is_lower) && odd_letters(word) <= 1;
}

}  // namespace iogate
