#pragma once

#include <cstddef>
#include <string_view>

#include "common/tags/characters.hpp"

namespace iogate {

// These take words: runs of letters, digits and '#'. A '#' counts as the digits that it replaced.

inline bool is_numeral(char c) { return is_digit(c) || c == '#'; }
inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_in_word(char c) { return is_letter(c) || is_numeral(c); }

/// The length of the UUID with which `text` begins, or 0.
std::size_t uuid_length(std::string_view text);

/// Where the part of `word` begins that a hash or a random generator made; its size if there is
/// none. A name's first word usually says what the job does, so it needs more evidence.
std::size_t random_part(std::string_view word, bool is_first);

/// Whether a word is in lower case and spelled as words are.
bool is_plain_word(std::string_view word);

}  // namespace iogate
