#include <algorithm>

#include "common/config/record.hpp"
#include "common/util/error.hpp"
#include "common/util/lookalikes.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_key_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

void reject_lookalikes(std::string_view text, const std::string& origin) {
  if (find_special_space(text) != text.npos)
    throw Error("{}: has a no-break space or another special one; type a plain space", origin);
  if (find_curly_quote(text) != text.npos)
    throw Error("{}: has a curly quote; type a plain \" or '", origin);
}

/// Reads the pairs of one physical line.
class LineScanner {
 public:
  LineScanner(std::string_view line, std::string origin)
      : rest_(line), origin_(std::move(origin)) {}

  /// Returns whether the record goes on in the next line.
  bool read_into(Record& record) {
    for (skip_blanks(); !at_end(); skip_blanks()) {
      std::string key = read_key();
      std::string value = read_value(key);
      record.add({std::move(key), std::move(value), origin_});
    }
    return rest_.starts_with('\\');
  }

 private:
  void skip_blanks() {
    while (!rest_.empty() && is_blank(rest_[0])) rest_.remove_prefix(1);
  }

  bool at_end() const {
    if (rest_.empty() || rest_[0] == '#') return true;
    if (rest_[0] != '\\' || rest_.starts_with("\\#")) return false;
    const std::string_view after = trim(rest_.substr(1));
    return after.empty() || after[0] == '#';
  }

  std::size_t key_length() const {
    return std::find_if_not(rest_.begin(), rest_.end(), is_key_character) - rest_.begin();
  }

  std::string read_key() {
    // Only the first word is quoted back: the rest may be a URL with a token.
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t?=@"));
    reject_lookalikes(word, origin_);
    std::string key(rest_.substr(0, key_length()));
    rest_.remove_prefix(key.size());
    skip_blanks();
    if (key.empty() || !rest_.starts_with('=')) {
      throw Error("{}: expected Key=Value but found '{}'; quote a value that has spaces", origin_,
                  printable(word, 40));
    }
    rest_.remove_prefix(1);
    return key;
  }

  std::string read_value(const std::string& key) {
    const bool spaced = !rest_.empty() && is_blank(rest_[0]);
    skip_blanks();
    if (at_end() || (spaced && rest_.substr(key_length()).starts_with('='))) {
      throw Error("{}: {} has no value", origin_, printable(key));
    }
    return rest_[0] == '"' || rest_[0] == '\'' ? read_quoted(key) : read_bare();
  }

  std::string read_quoted(const std::string& key) {
    const char quote = take();
    std::string value;
    while (!rest_.empty() && rest_[0] != quote) {
      if (rest_.size() > 1 && rest_[0] == '\\' && (rest_[1] == quote || rest_[1] == '#')) take();
      value += take();
    }
    if (rest_.empty()) throw Error("{}: the quote after {} is not closed", origin_, printable(key));
    take();
    return value;
  }

  std::string read_bare() {
    std::string value;
    while (!at_end() && !is_blank(rest_[0])) {
      if (rest_.starts_with("\\#")) take();
      value += take();
      if (value.back() != ',') continue;
      // A list may have spaces after its commas, but a following key is no item.
      const std::string_view before = rest_;
      skip_blanks();
      if (rest_.size() != before.size() && rest_.substr(key_length()).starts_with('=')) break;
    }
    reject_lookalikes(value, origin_);
    return value;
  }

  char take() {
    const char c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  std::string_view rest_;
  std::string origin_;
};

}  // namespace

std::vector<Record> read_records(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("{}: holds NUL bytes; save it as UTF-8 text", file);
  }
  text = without_bom(text);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<Record> records;
  Record current;
  int number = 0;
  for (const std::string_view line : split(text, line_end)) {
    LineScanner scanner(trim(line), fmt::format("{}:{}", file, ++number));
    if (!scanner.read_into(current) && !current.pairs().empty()) {
      records.push_back(std::exchange(current, {}));
    }
  }
  if (!current.pairs().empty()) records.push_back(std::move(current));
  return records;
}

}  // namespace iogate
