#include "common/tags/values.hpp"

#include <algorithm>
#include <initializer_list>

#include "common/tags/characters.hpp"
#include "common/util/lookalikes.hpp"
#include "common/util/text.hpp"

namespace iogate::jdl {
namespace {

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](auto each) { return iequals(word, each); });
}

/// A scalar value, and the text that follows it.
struct Scalar {
  std::string_view word;
  std::string_view rest;
};

std::string_view without_full_stop(std::string_view word) {
  const std::size_t last = word.find_last_not_of(".!:");
  return last == std::string_view::npos ? word : word.substr(0, last + 1);
}

std::optional<Scalar> scalar_of(const Value& value) {
  if (value.kind == Value::Kind::kString) return Scalar{trim(value.text), value.tail};
  if (value.kind != Value::Kind::kBare) return std::nullopt;
  const std::string_view text = value.text;
  std::string_view word =
      leading(text, [](char c) { return !is_space(c) && !is_one_of(c, ",;)>|#\"'`"); });
  // Only a closing quote ends the word.
  word = word.substr(0, std::min(find_special_space(word), find_any(word, {"\u2019", "\u201d"})));
  word = without_full_stop(word);
  return Scalar{word, text.substr(word.size())};
}

bool starts_number(std::string_view text) {
  if (text.starts_with('.')) text.remove_prefix(1);
  return !text.empty() && is_digit(text.front());
}

/// Whether `rest` goes on with an operator and its operand. Some signs also lead prose.
bool continues_expression(std::string_view rest) {
  if (rest.starts_with("//") || rest.starts_with("/*")) return false;
  if (rest.starts_with("&&") || rest.starts_with("||")) return true;
  const std::string_view sign = leading(rest, [](char c) { return is_one_of(c, "+-*/^<>=!?~"); });
  const std::string_view operand = trim(rest.substr(sign.size()));
  if (sign.empty() || operand.empty()) return false;
  if (starts_number(operand) || operand.starts_with('(')) return true;
  if (is_any_of(sign, {"+", "*", "^", "?", "==", "!=", "<", "<=", ">="})) return true;
  const std::string word = lower(leading(operand, [](char c) { return !is_space(c); }));
  return word.ends_with("weight") || word.starts_with("other.") || is_one_of('?', operand);
}

/// Whether `rest` holds more digits of `number`, or a rival to it. After a complete fraction,
/// "2024 data" is prose.
bool continues_digits(std::string_view number, std::string_view rest) {
  const std::string_view gap = leading(
      rest, [](char c) { return is_space(c) || !is_ascii(c) || is_one_of(c, ",.:;|\"'`"); });
  rest.remove_prefix(gap.size());
  if (!starts_number(rest)) return false;
  const std::string_view after = rest.substr(leading(rest, is_digit).size());
  const bool spaced = !gap.empty() && is_space(gap.back());
  const bool ordinal = is_any_of(leading(after, is_letter), {"st", "nd", "rd", "th"});
  const bool complete = number.find('.') != std::string_view::npos;
  const bool prose = !after.empty() && !starts_number(after) && !is_one_of(after.front(), ",%");
  return !spaced || !(ordinal || (complete && prose));
}

/// Whether `rest` starts with a unit, an exponent or the other end of a range.
bool rescales(std::string_view rest) {
  if (rest.starts_with('%')) return true;
  const std::string_view word = leading(rest, is_letter);
  const std::string_view after = trim(rest.substr(word.size()));
  if (is_any_of(word, {"percent", "pct", "MB", "MiB", "GB", "GiB", "Mbps", "Gbps"})) return true;
  if (iequals(word, "out") && istarts_with(after, "of ")) return true;
  if (iequals(word, "e") && continues_expression(after)) return true;
  return is_any_of(word, {"e", "x", "to", "or", "of"}) && starts_number(after);
}

/// Unquoted words may be joined by commas. A blank or a stray mark starts prose.
bool add_bare_words(std::string_view text, std::vector<std::string>& words) {
  if (!text.empty() && is_one_of(text.front(), "\"'=\\")) return false;
  text = leading(text, [](char c) { return !is_space(c) && !is_one_of(c, "\"'`"); });
  for (std::string_view word : split(text, ',')) {
    word = without_full_stop(word);
    if (word.ends_with(')') && word.find('(') == std::string_view::npos) word.remove_suffix(1);
    if (!word.empty()) words.emplace_back(word);
  }
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxNesting.
bool add_words(const Value& value, std::vector<std::string>& words) {
  if (value.kind == Value::Kind::kBare) return add_bare_words(value.text, words);
  if (value.kind == Value::Kind::kString) {
    if (!trim(value.text).empty()) words.emplace_back(trim(value.text));
    return true;
  }
  for (const Value& item : value.items) {
    if (!add_words(item, words)) return false;
  }
  return value.kind == Value::Kind::kList;
}

}  // namespace

std::optional<double> number_of(const Value& value) {
  const std::optional<Scalar> scalar = scalar_of(value);
  if (!scalar) return std::nullopt;
  const std::string_view rest = trim(scalar->rest);
  if (continues_expression(rest) || continues_digits(scalar->word, scalar->rest) ||
      rescales(rest)) {
    return std::nullopt;
  }
  return parse_number(scalar->word);
}

std::optional<bool> boolean_of(const Value& value) {
  const std::optional<Scalar> scalar = scalar_of(value);
  if (!scalar || continues_expression(trim(scalar->rest))) return std::nullopt;
  if (!is_any_of(scalar->word, {"true", "false"})) return std::nullopt;
  return iequals(scalar->word, "true");
}

std::optional<std::vector<std::string>> words_of(const Value& value) {
  std::vector<std::string> words;
  const bool lacks_braces =
      value.tail.starts_with(',') && trim(value.tail.substr(1)).starts_with('"');
  if (lacks_braces || !add_words(value, words)) return std::nullopt;
  return words;
}

}  // namespace iogate::jdl
