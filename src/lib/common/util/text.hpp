#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// Case is folded for ASCII only, whatever the locale.
bool iequals(std::string_view left, std::string_view right);
bool istarts_with(std::string_view text, std::string_view prefix);
std::string lower(std::string_view text);

std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);

/// Keeps empty parts. The parts point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
/// A command's words. Quotes of either kind keep spaces in a word; nothing else is special. Empty
/// if a quote is not closed.
std::vector<std::string> split_words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// Such as "1 job" or "2.5 slots".
std::string counted(double number, std::string_view noun);

/// The whole text as a finite decimal number, with an optional sign and exponent.
std::optional<double> parse_number(std::string_view text);

/// From the environment. Empty if it is not set.
std::string_view variable(const char* name);

/// Users' text made fit for a log line or terminal: visible UTF-8 only, cut to `limit` bytes.
std::string printable(std::string_view text, std::size_t limit = 80);

}  // namespace iogate
