#include "tools/submit/words.hpp"

#include "common/tags/characters.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

enum class Syntax { kShell, kDirective };

bool escapes(char next, char quote, Syntax syntax) {
  return syntax == Syntax::kDirective || quote == '\0' || (quote == '"' && is_one_of(next, "\"\\"));
}

/// Takes one word from the front of `text`.
std::string take_word(std::string_view& text, Syntax syntax) {
  std::string word;
  char quote = '\0';
  while (!text.empty() && (quote != '\0' || !is_space(text.front()))) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '\\' && !text.empty() && escapes(text.front(), quote, syntax)) {
      word += text.front();
      text.remove_prefix(1);
    } else if (c == quote) {
      quote = '\0';
    } else if (quote == '\0' && is_one_of(c, "\"'") && is_one_of(c, text)) {
      quote = c;
    } else if (quote == '\0' && c == '#' && syntax == Syntax::kDirective) {
      text = {};
    } else {
      word += c;
    }
  }
  return word;
}

void add_words(std::string_view text, Syntax syntax, std::vector<std::string>& words) {
  while (!(text = trim(text)).empty()) {
    if (syntax == Syntax::kDirective && text.starts_with('#')) return;
    words.push_back(take_word(text, syntax));
  }
}

bool needs_no_quotes(std::string_view text) {
  const auto plain = [](char c) { return is_alnum(c) || is_one_of(c, "_-./+,"); };
  return !text.empty() && leading(text, plain) == text;
}

}  // namespace

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> words;
  add_words(text, Syntax::kShell, words);
  return words;
}

std::vector<std::string> split_directives(std::string_view text) {
  constexpr std::string_view kMarker = "#SBATCH";
  std::vector<std::string> words;
  for (const std::string_view line : split(text, '\n')) {
    add_words(line.substr(line.starts_with(kMarker) ? kMarker.size() : 0), Syntax::kDirective,
              words);
  }
  return words;
}

std::string shell_quote(std::string_view text) {
  if (needs_no_quotes(text)) return std::string(text);
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? R"('\'')" : std::string(1, c);
  return result + "'";
}

std::string directive_quote(std::string_view text) {
  if (needs_no_quotes(text)) return std::string(text);
  std::string result = "'";
  for (const char c : text) {
    if (c == '\\') result += c;
    result += c == '\'' ? R"('"'"')" : std::string(1, is_control(c) ? ' ' : c);
  }
  return result + "'";
}

std::optional<std::string> take_comment(std::vector<std::string>& arguments) {
  std::optional<std::string> comment;
  std::vector<std::string> others;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::string name = argument.substr(0, argument.find('='));
    // sbatch accepts any abbreviation that is unique.
    const bool is_comment =
        name.starts_with("--com") && std::string_view("--comment").starts_with(name);
    if (is_comment && name.size() < argument.size()) {
      comment = argument.substr(name.size() + 1);
    } else if (is_comment && i + 1 < arguments.size()) {
      comment = arguments[++i];
    } else {
      others.push_back(argument);
    }
  }
  arguments = std::move(others);
  return comment;
}

}  // namespace iogate
