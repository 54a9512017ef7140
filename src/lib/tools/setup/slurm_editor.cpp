// Reads slurm.conf by the rules of Slurm's parse_config.c, and remembers where each byte came from.
// There a line holds one global key, and a key's last line replaces the earlier ones.

#include "tools/setup/slurm_editor.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

constexpr std::string_view kSpace = " \t\r\v\f";

struct Position {
  std::size_t line;
  std::size_t column;
};

/// A line with those that continue it.
struct Statement {
  std::string path;
  /// Without comments and the backslashes that continue it. Other escapes stay.
  std::string text{};
  /// Of each byte of `text`.
  std::vector<Position> positions{};
  std::size_t first_line = 0;
  std::size_t last_line = 0;
};

/// A part of a statement's text.
struct Span {
  std::size_t begin;
  std::size_t end;
};

/// A Key=Value statement.
struct Setting {
  Statement statement;
  /// Without quotes.
  Span value;

  std::string_view text(Span span) const {
    return std::string_view(statement.text).substr(span.begin, span.end - span.begin);
  }
};

bool ends_in_escape(std::string_view text) {
  const std::size_t backslashes = text.size() - (text.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

std::string_view before_comment(std::string_view line) {
  std::size_t mark = line.find('#');
  while (mark != line.npos && ends_in_escape(line.substr(0, mark))) mark = line.find('#', mark + 1);
  return line.substr(0, mark);
}

std::vector<Statement> statements_in(const std::string& path, const std::vector<Line>& lines) {
  std::vector<Statement> statements;
  bool is_continued = false;
  for (std::size_t number = 0; number < lines.size(); ++number) {
    if (!is_continued) statements.push_back({.path = path, .first_line = number});
    std::string_view part = before_comment(lines[number].text);
    part = part.substr(0, part.find_last_not_of(kSpace) + 1);
    is_continued = ends_in_escape(part);
    if (is_continued) part.remove_suffix(1);
    Statement& statement = statements.back();
    statement.text += part;
    statement.last_line = number;
    for (std::size_t column = 0; column < part.size(); ++column)
      statement.positions.push_back({number, column});
  }
  return statements;
}

std::optional<Setting> as_setting(const Statement& statement, std::string_view key) {
  const std::string_view text = statement.text;
  const std::size_t equals = text.find('=');
  if (equals == text.npos) return std::nullopt;
  // For a list, Slurm reads "+=" and the like as "=".
  const std::string_view name = text.substr(0, std::min(equals, text.find_first_of("+-*/")));
  const std::size_t begin = text.find_first_not_of(kSpace, equals + 1);
  if (!iequals(trim(name), key) || begin == text.npos) return std::nullopt;
  const std::size_t quote = text.find('"', begin + 1);
  if (text[begin] == '"' && quote != text.npos) return Setting{statement, {begin + 1, quote}};
  return Setting{statement, {begin, std::min(text.find_first_of(kSpace, begin), text.size())}};
}

std::optional<Setting> last_setting(const std::vector<Statement>& statements,
                                    std::string_view key) {
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
    if (std::optional<Setting> setting = as_setting(*statement, key)) return setting;
  }
  return std::nullopt;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// The statements of slurm.conf and of the files that it includes, in the order of reading.
class Reader {
 public:
  Reader(Draft& draft, const std::string& path) : draft_(draft), folder_(folder_of(path)) {
    read(path, 0);
  }

  const std::vector<Statement>& statements() const { return statements_; }

 private:
  void read(const std::string& path, int depth) {
    constexpr int kMaxDepth = 8;
    constexpr std::string_view kInclude = "include";
    if (depth > kMaxDepth) throw Error("{}: Include nests deeper than {}", path, kMaxDepth);
    for (Statement& statement : statements_in(path, draft_.lines(path))) {
      const std::string_view text = statement.text;
      if (!istarts_with(text, kInclude) || text.find_first_of(kSpace) != kInclude.size()) {
        statements_.push_back(std::move(statement));
        continue;
      }
      const std::string name = with_cluster_name(std::string(trim(text.substr(kInclude.size()))));
      for (const std::string& file : included(name, path)) read(file, depth + 1);
    }
  }

  std::string with_cluster_name(std::string name) const {
    const std::size_t mark = name.find("%c");
    if (mark == name.npos) return name;
    const std::optional<Setting> cluster = last_setting(statements_, "ClusterName");
    if (!cluster) return name;
    return name.substr(0, mark) + lower(cluster->text(cluster->value)) +
           with_cluster_name(name.substr(mark + 2));
  }

  /// Slurm 22.05 looks beside the including file, and iogate's commands beside slurm.conf.
  std::vector<std::string> included(const std::string& name, const std::string& includer) const {
    const bool is_absolute = name.starts_with('/');
    std::vector<std::string> paths = matching_paths(is_absolute ? name : folder_ + name);
    if (!is_absolute && real_path(folder_of(includer) + ".") != real_path(folder_ + ".") &&
        !matching_paths(folder_of(includer) + name).empty()) {
      throw Error(
          "{}: Include {} is relative to another folder than slurm.conf's; write its "
          "absolute path",
          includer, printable(name));
    }
    if (paths.empty() && name.find_first_of("*?[") == name.npos)
      throw Error("{}: Include {}: there is no such file", includer, printable(name));
    return paths;
  }

  Draft& draft_;
  std::string folder_;
  std::vector<Statement> statements_;
};

std::optional<Setting> setting_in_force(Draft& draft, const std::string& path,
                                        std::string_view key) {
  return last_setting(Reader(draft, path).statements(), key);
}

char separator_of(std::string_view key) { return iequals(key, "PluginDir") ? ':' : ','; }

std::string_view item_name(std::string_view item) { return trim(item.substr(0, item.find('='))); }

std::optional<Span> find_item(const Setting& setting, std::string_view key, std::string_view text) {
  std::size_t begin = setting.value.begin;
  for (const std::string_view item : split(setting.text(setting.value), separator_of(key))) {
    if (iequals(item_name(item), item_name(text))) return Span{begin, begin + item.size()};
    begin += item.size() + 1;
  }
  return std::nullopt;
}

/// Puts `text` in place of the span, which follows the key. No line is added or removed.
void splice(Draft& draft, const Statement& statement, Span span, std::string_view text) {
  std::vector<Line> lines = draft.lines(statement.path);
  for (std::size_t at = span.end; at > span.begin; --at) {
    const Position position = statement.positions[at - 1];
    lines[position.line].text.erase(position.column, 1);
  }
  const Position previous = statement.positions[span.begin - 1];
  lines[previous.line].text.insert(previous.column + 1, text);
  draft.set_lines(statement.path, lines);
}

void remove_statement(Draft& draft, const Statement& statement) {
  std::vector<Line> lines = draft.lines(statement.path);
  for (std::size_t number = statement.last_line + 1; number-- > statement.first_line;) {
    std::string& text = lines[number].text;
    text.erase(0, before_comment(text).size());
    if (text.empty()) lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(number));
  }
  draft.set_lines(statement.path, lines);
}

}  // namespace

std::vector<std::string> SlurmEditor::items(std::string_view key) const {
  std::vector<std::string> all;
  const std::optional<Setting> setting = setting_in_force(draft_, path_, key);
  if (!setting) return all;
  for (const std::string_view item : split(setting->text(setting->value), separator_of(key))) {
    if (!trim(item).empty()) all.emplace_back(trim(item));
  }
  return all;
}

std::optional<std::string> SlurmEditor::find(std::string_view key, std::string_view text) const {
  for (const std::string& item : items(key)) {
    if (iequals(item_name(item), item_name(text))) return item;
  }
  return std::nullopt;
}

void SlurmEditor::add(std::string_view key, std::string_view text, Place place) {
  const std::optional<Setting> setting = setting_in_force(draft_, path_, key);
  if (!setting) {
    std::vector<Line> lines = draft_.lines(path_);
    append_line(lines, fmt::format("{}={}", key, text));
    return draft_.set_lines(path_, lines);
  }
  const auto [begin, end] = setting->value;
  const char separator = separator_of(key);
  if (begin == end) {
    splice(draft_, setting->statement, {begin, begin}, text);
  } else if (place == Place::kFirst) {
    splice(draft_, setting->statement, {begin, begin}, fmt::format("{}{}", text, separator));
  } else {
    splice(draft_, setting->statement, {end, end}, fmt::format("{}{}", separator, text));
  }
}

void SlurmEditor::replace(std::string_view key, std::string_view old_text, std::string_view text) {
  const std::optional<Setting> setting = setting_in_force(draft_, path_, key);
  if (!setting) return;
  if (const std::optional<Span> item = find_item(*setting, key, old_text))
    splice(draft_, setting->statement, *item, text);
}

void SlurmEditor::remove(std::string_view key, std::string_view text) {
  // When a line goes, an earlier one with the same key comes into force.
  while (const std::optional<Setting> setting = setting_in_force(draft_, path_, key)) {
    const std::optional<Span> item = find_item(*setting, key, text);
    if (!item) return;
    if (item->begin > setting->value.begin) {
      splice(draft_, setting->statement, {item->begin - 1, item->end}, "");
    } else if (item->end < setting->value.end) {
      splice(draft_, setting->statement, {item->begin, item->end + 1}, "");
    } else {
      remove_statement(draft_, setting->statement);
    }
  }
}

std::string SlurmEditor::flattened() const {
  std::string text;
  const Reader reader(draft_, path_);
  for (const Statement& statement : reader.statements()) text += statement.text + '\n';
  return text;
}

}  // namespace iogate::setup
