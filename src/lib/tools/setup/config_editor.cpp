// iogate.conf's own parser says which line has a key. This file finds the place in that line.

#include "tools/setup/config_editor.hpp"

#include <algorithm>

#include "common/config/record.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

Line& line_of(const Record::Pair& pair, std::vector<Line>& lines) {
  return lines.at(std::stoul(pair.origin.substr(pair.origin.rfind(':') + 1)) - 1);
}

/// Where the pairs end, before any comment or continuing backslash.
std::size_t end_of_pairs(std::string_view line) {
  std::size_t end = 0;
  char quote = 0;
  for (std::size_t at = 0; at < line.size() && (quote != 0 || line[at] != '#'); ++at) {
    const char c = line[at];
    if (c == '\\') {
      if (at + 1 < line.size() && (line[at + 1] == '#' || line[at + 1] == quote)) end = ++at + 1;
      continue;
    }
    if (c == ' ' || c == '\t') continue;
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'') && line.substr(0, end).ends_with('=')) {
      quote = c;
    }
    end = at + 1;
  }
  return end;
}

/// Writes the pairs of one line anew, with another value for `changed`.
void rewrite(Line& line, const Record& record, const Record::Pair& changed,
             std::string_view value) {
  std::vector<std::string> pairs;
  for (const Record::Pair& pair : record.pairs()) {
    if (pair.origin != changed.origin) continue;
    pairs.push_back(pair_text(pair.key, &pair == &changed ? value : pair.value));
  }
  const auto begin =
      static_cast<std::size_t>(trim(without_bom(line.text)).data() - line.text.data());
  line.text.replace(begin, end_of_pairs(line.text) - begin, join(pairs, " "));
}

}  // namespace

std::string pair_text(std::string_view key, std::string_view value) {
  if (value.find_first_of(" \t#\"'") == value.npos) return fmt::format("{}={}", key, value);
  std::string escaped;
  for (const char c : value) {
    if (c == '"') escaped += '\\';
    escaped += c;
  }
  return fmt::format("{}=\"{}\"", key, escaped);
}

Config ConfigEditor::config() const { return read_config(text(), path_, settings_); }

bool ConfigEditor::has_global(std::string_view key) const {
  std::vector<Record> records = read_records(text(), path_);
  return std::ranges::any_of(records, [&](Record& record) { return record.text(key).has_value(); });
}

bool ConfigEditor::has_in_comment(std::string_view word) const {
  return std::ranges::any_of(draft_.lines(path_), [&](const Line& line) {
    std::string comment = line.text.substr(end_of_pairs(line.text)) + ' ';
    std::ranges::replace(comment, '\t', ' ');
    return lower(comment).find(fmt::format(" {} ", lower(word))) != std::string::npos;
  });
}

void ConfigEditor::add_line(std::string text) {
  std::vector<Line> lines = draft_.lines(path_);
  append_line(lines, std::move(text));
  draft_.set_lines(path_, lines);
}

void ConfigEditor::set_global(std::string_view key, std::string_view value) {
  std::vector<Line> lines = draft_.lines(path_);
  bool is_present = false;
  for (const Record& record : read_records(text(), path_)) {
    for (const Record::Pair& pair : record.pairs()) {
      if (!iequals(pair.key, key)) continue;
      is_present = true;
      if (pair.value != value) rewrite(line_of(pair, lines), record, pair, value);
    }
  }
  if (!is_present) append_line(lines, pair_text(key, value));
  draft_.set_lines(path_, lines);
}

void ConfigEditor::add_to_storage(std::string_view name, std::string_view key,
                                  std::string_view value) {
  std::vector<Line> lines = draft_.lines(path_);
  for (Record& record : read_records(text(), path_)) {
    if (record.text("StorageName") != name || record.text(key)) continue;
    std::string& last = line_of(record.pairs().back(), lines).text;
    last.insert(end_of_pairs(last), " " + pair_text(key, value));
  }
  draft_.set_lines(path_, lines);
}

}  // namespace iogate::setup
