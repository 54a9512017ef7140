#include "common/tags/jdl.hpp"

#include <algorithm>
#include <optional>

#include "common/tags/characters.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::jdl {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_name_part(char c) { return is_alnum(c) || c == '_' || c == '.'; }

/// A name counts only at the start of a word, which keeps out paths, options and URL queries.
bool ends_word(char c) { return is_space(c) || !is_ascii(c) || is_one_of(c, ";,()[]{}<>|\"'`"); }

/// Quotes and brackets have a meaning only inside a value, so a stray one in prose hides nothing.
class Scanner {
 public:
  explicit Scanner(std::string_view text)
      : text_(text),
        is_file_(text.find_first_of("\r\n") != kNone),
        last_block_end_(text.rfind("*/")) {}

  Document document() {
    Document result;
    bool in_prose = false;
    while (!done()) {
      if (!in_prose && skip_comment()) continue;
      if (const std::size_t blank = blank_at(pos_); blank > 0 || is_one_of(peek(), ";[]")) {
        if (is_one_of(peek(), ";\r\n")) in_prose = false;
        pos_ += std::max<std::size_t>(blank, 1);
      } else if (equals_after_name(pos_) != kNone) {
        result.attributes.push_back(attribute(0));
        in_prose = false;
      } else {
        if (result.prose.empty()) result.prose = rest_of_line(pos_);
        skip_word(true);
        in_prose = true;
      }
    }
    return result;
  }

 private:
  bool done() const { return pos_ >= text_.size(); }
  char at(std::size_t index) const { return index < text_.size() ? text_[index] : '\0'; }
  char peek() const { return at(pos_); }
  std::string_view from(std::size_t index) const { return text_.substr(index); }
  std::string_view rest_of_line(std::size_t index) const {
    return from(index).substr(0, from(index).find_first_of("\r\n"));
  }

  /// The width of the blank at `index`, or 0.
  std::size_t blank_at(std::size_t index) const {
    if (is_space(at(index))) return 1;
    return from(index).starts_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
  }

  std::size_t after_blanks(std::size_t index) const {
    while (const std::size_t width = blank_at(index)) index += width;
    return index;
  }

  /// Where the equals sign is, if "name =" stands at `index`.
  std::size_t equals_after_name(std::size_t index) const {
    if (!is_letter(at(index)) && at(index) != '_') return kNone;
    while (is_name_part(at(index))) ++index;
    index = after_blanks(index);
    return at(index) == '=' ? index : kNone;
  }

  /// On a single line "#" and "//" are usually prose, unless they switch an attribute off.
  bool skip_comment() {
    const std::string_view rest = from(pos_);
    if (rest.starts_with("/*") && last_block_end_ != kNone && last_block_end_ >= pos_ + 2) {
      pos_ = text_.find("*/", pos_ + 2) + 2;
      return true;
    }
    const std::size_t marker = rest.starts_with("//") ? 2 : rest.starts_with('#') ? 1 : 0;
    if (marker == 0) return false;
    if (!is_file_ && equals_after_name(after_blanks(pos_ + marker)) == kNone) return false;
    pos_ += rest_of_line(pos_).size();
    return true;
  }

  void skip_layout() {
    do {
      pos_ = after_blanks(pos_);
    } while (skip_comment());
  }

  /// With `labels`, stops after a prefix such as "tag:" or HTCondor's "+".
  void skip_word(bool labels) {
    const char first = text_[pos_++];
    if (ends_word(first) || (labels && first == '+')) return;
    while (!done() && !ends_word(peek())) {
      const char c = text_[pos_++];
      if (c == '/' || c == '=') labels = false;
      if (labels && c == ':' && is_letter(peek())) return;
    }
  }

  /// Reads a string if one starts here. A quote whose partner runs into a word is a stray one.
  std::optional<std::string> string() {
    const char mark = peek();
    if (!is_one_of(mark, "\"'")) return std::nullopt;
    std::string content;
    std::size_t index = pos_ + 1;
    for (; index < text_.size() && text_[index] != mark; ++index) {
      if (text_[index] == '\\' && (at(index + 1) == mark || at(index + 1) == '\\')) ++index;
      content += text_[index];
    }
    if (index++ >= text_.size()) return std::nullopt;
    const bool path_follows = at(index) == '/' && !is_one_of(at(index + 1), "/*");
    if (is_alnum(at(index)) || path_follows) return std::nullopt;
    pos_ = index;
    return content;
  }

  /// DIRAC writes "Arguments = -p InputData=x;", so in a file such a value keeps its "name=".
  bool starts_next_attribute(bool keeps_options) const {
    const std::size_t equals = equals_after_name(pos_);
    if (equals == kNone) return false;
    const std::string_view sign = from(equals);
    if (sign.starts_with("==") || sign.starts_with("=?=") || sign.starts_with("=!=")) return false;
    return !keeps_options || is_space(text_[equals - 1]);
  }

  /// In "0;8" the semicolon is a slip for the comma beside it, and ends nothing.
  bool at_semicolon() const {
    return peek() == ';' && !(is_digit(at(pos_ - 1)) && is_digit(at(pos_ + 1)));
  }

  /// Reads up to a semicolon, the next attribute, or a bracket that this text did not open.
  std::string_view loose_text(bool keeps_options) {
    const std::size_t start = pos_;
    std::size_t end = pos_;
    int open = 0;
    while (!done() && !at_semicolon() && (open > 0 || !is_one_of(peek(), "]}"))) {
      if (const std::size_t blank = blank_at(pos_)) {
        if (is_one_of(peek(), "\r\n")) keeps_options = false;
        pos_ += blank;
        continue;
      }
      if (pos_ > end && skip_comment()) continue;
      if (pos_ > start && starts_next_attribute(keeps_options)) break;
      if (is_one_of(peek(), "([{")) ++open;
      if (is_one_of(peek(), ")]}") && open > 0) --open;
      const bool operand = open > 0 || (end > start && is_one_of(text_[end - 1], "=<>&|?+"));
      if (!(operand && peek() == '"' && string())) skip_word(pos_ > start);
      end = pos_;
    }
    return trim(text_.substr(start, end - start));
  }

  /// An unquoted element of a list.
  std::string_view loose_item() {
    const std::size_t start = pos_;
    for (int open = 0; !done() && !is_space(peek()); ++pos_) {
      if (open == 0 && is_one_of(peek(), ",;}")) break;
      if (peek() == '{') ++open;
      if (peek() == '}') --open;
    }
    return text_.substr(start, pos_ - start);
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxNesting.
  /// Reads a string, list or ad if one starts here.
  std::optional<Value> delimited(int depth) {
    Value value;
    const std::size_t start = pos_;
    if (auto content = string()) {
      value.kind = Value::Kind::kString;
      value.text = std::move(*content);
    } else if (is_one_of(peek(), "{[")) {
      if (depth >= kMaxNesting) throw Error("lists and ads nest more than {} deep", kMaxNesting);
      value = text_[pos_++] == '{' ? list(depth + 1) : ad(depth + 1);
    } else {
      return std::nullopt;
    }
    value.source = text_.substr(start, pos_ - start);
    return value;
  }

  static Value bare(std::string_view text) {
    Value value;
    value.text = value.source = text;
    return value;
  }

  /// Moves to the next element. At the end, sets the kind if the closing bracket is there.
  bool more(Value& value, Value::Kind kind, char closer) {
    for (skip_layout(); is_one_of(peek(), ",;"); skip_layout()) ++pos_;
    if (!done() && peek() != closer) return true;
    value.kind = done() ? Value::Kind::kUnclosed : kind;
    if (!done()) ++pos_;
    return false;
  }

  Value list(int depth) {
    Value value;
    while (more(value, Value::Kind::kList, '}')) {
      std::optional<Value> item = delimited(depth);
      value.items.push_back(item ? std::move(*item) : bare(loose_item()));
    }
    return value;
  }

  Value ad(int depth) {
    Value value;
    while (more(value, Value::Kind::kAd, ']')) {
      if (equals_after_name(pos_) != kNone) {
        value.members.push_back(attribute(depth));
      } else if (!string()) {
        skip_word(false);
      }
    }
    return value;
  }

  Attribute attribute(int depth) {
    const std::size_t equals = equals_after_name(pos_);
    const std::string_view name = name_before(text_, equals);
    pos_ = after_blanks(equals + 1);
    const bool doubled_slash = from(pos_).starts_with("//") && !is_space(at(pos_ + 2));
    if (!doubled_slash) skip_layout();
    const std::size_t start = pos_;
    if (start > equals + 1 && starts_next_attribute(false)) return {name, bare({})};

    std::optional<Value> value = delimited(depth);
    if (!value) return {name, bare(loose_text(is_file_ && iequals(name, "Arguments")))};
    if (value->kind != Value::Kind::kUnclosed) {
      add_tail(*value, start);
    } else if (depth == 0) {
      // The bracket may be prose, so what follows it is read again.
      if (++unclosed_ > kMaxUnclosed)
        throw Error("more than {} brackets never close", kMaxUnclosed);
      value = Value{Value::Kind::kUnclosed, {}, value->source, {}, {}, {}};
      pos_ = start + 1;
    }
    return {name, std::move(*value)};
  }
  // NOLINTEND(misc-no-recursion)

  void add_tail(Value& value, std::size_t start) {
    skip_layout();
    if (starts_next_attribute(false)) return;
    const std::size_t tail_start = pos_;
    value.tail = loose_text(false);
    if (!value.tail.empty())
      value.source = text_.substr(start, tail_start + value.tail.size() - start);
  }

  std::string_view text_;
  bool is_file_;
  std::size_t last_block_end_;
  std::size_t pos_ = 0;
  int unclosed_ = 0;
};

}  // namespace

void check_text(std::string_view text) {
  if (text.size() > kMaxBytes) throw Error("the text is longer than {} bytes", kMaxBytes);
  if (text.find('\0') != kNone) throw Error("the text holds NUL bytes: save it as UTF-8");
}

Document scan(std::string_view text) {
  check_text(text);
  return Scanner(without_bom(text)).document();
}

std::string_view name_before(std::string_view text, std::size_t equals) {
  std::size_t end = equals;
  while (end > 0 && (is_space(text[end - 1]) || is_one_of(text[end - 1], kNoBreakSpace))) --end;
  std::size_t start = end;
  while (start > 0 && is_name_part(text[start - 1])) --start;
  return text.substr(start, end - start);
}

Value string_value(std::string_view text) {
  return {Value::Kind::kString, std::string(text), text, {}, {}, {}};
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLimit = 60;
  const std::size_t url = text.find("://");
  const std::size_t cut = std::min(url == kNone ? kNone : url + 2, text.find_first_of("?@"));
  if (cut >= kLimit) return printable(text, kLimit);
  // User info runs backwards from its "@" to the start of the word.
  const std::size_t end = text[cut] == '@' ? text.find_last_of(" \"',{", cut) + 1 : cut + 1;
  return printable(text.substr(0, end)) + "...";
}

}  // namespace iogate::jdl
