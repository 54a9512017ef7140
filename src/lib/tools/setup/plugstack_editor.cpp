// Reads plugstack.conf by the rules of Slurm's plugstack.c, which are not those of slurm.conf: case
// counts, no line is continued, and "include" takes a pattern relative to its own file.

#include "tools/setup/plugstack_editor.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

/// The words before the comment. They point into `line`.
std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view kSpace = " \t";
  line = line.substr(0, line.find('#'));
  std::vector<std::string_view> words;
  for (std::size_t begin = line.find_first_not_of(kSpace); begin != line.npos;) {
    words.push_back(line.substr(begin, line.find_first_of(kSpace, begin) - begin));
    begin = line.find_first_not_of(kSpace, begin + words.back().size());
  }
  return words;
}

/// Slurm takes the CR of a CRLF for a part of the last word, unless a comment has begun.
bool ends_in_stray_cr(const Line& line) {
  return line.ending == "\r\n" && line.text.find('#') == std::string::npos;
}

struct PluginLine {
  std::string path;
  /// All of that file.
  std::vector<Line> lines;
  std::size_t number;

  Line& line() { return lines[number]; }
};

std::optional<PluginLine> find_plugin(Draft& draft, const std::string& path, int depth = 0) {
  constexpr int kMaxDepth = 8;
  if (depth > kMaxDepth) throw Error("{}: include nests deeper than {}", path, kMaxDepth);
  const std::vector<Line> lines = draft.lines(path);
  if (usual_ending(lines) == "\r")
    throw Error("Slurm reads {} as one line, because its lines end in CR; end them in LF", path);
  for (std::size_t number = 0; number < lines.size(); ++number) {
    const std::vector<std::string_view> words = words_of(lines[number].text);
    if (words.size() < 2) continue;
    const bool loads = words[0] == "optional" || words[0] == "required";
    if (loads && split(words[1], '/').back() == kNodePlugin) return PluginLine{path, lines, number};
    if (words[0] != "include" || ends_in_stray_cr(lines[number])) continue;
    const std::string folder = words[1].starts_with('/') ? "" : path.substr(0, path.rfind('/') + 1);
    for (const std::string& included : matching_paths(folder + std::string(words[1]))) {
      if (std::optional<PluginLine> found = find_plugin(draft, included, depth + 1)) return found;
    }
  }
  return std::nullopt;
}

/// The last value counts. It points into `line`.
std::optional<std::string_view> option_in(std::string_view line, std::string_view name) {
  std::optional<std::string_view> value;
  for (const std::string_view word : words_of(line)) {
    if (istarts_with(word, fmt::format("{}=", name))) value = word.substr(name.size() + 1);
  }
  return value;
}

}  // namespace

bool PlugstackEditor::has_plugin() const { return find_plugin(draft_, path_).has_value(); }

std::optional<std::string> PlugstackEditor::option(std::string_view name) const {
  std::optional<PluginLine> plugin = find_plugin(draft_, path_);
  if (!plugin) return std::nullopt;
  return std::optional<std::string>(option_in(plugin->line().text, name));
}

void PlugstackEditor::add_plugin(const std::string& folder) {
  std::vector<Line> lines = draft_.lines(path_);
  append_line(lines, fmt::format("optional {}/{}", folder, kNodePlugin));
  draft_.set_lines(path_, lines);
}

void PlugstackEditor::set_option(std::string_view name, std::string_view value) {
  PluginLine plugin = find_plugin(draft_, path_).value();
  std::string& text = plugin.line().text;
  if (const std::optional<std::string_view> old = option_in(text, name)) {
    text.replace(old->data() - text.data(), old->size(), value);
  } else {
    const std::string_view last = words_of(text).back();
    text.insert(last.data() + last.size() - text.data(), fmt::format(" {}={}", name, value));
  }
  if (ends_in_stray_cr(plugin.line())) text += " #";
  draft_.set_lines(plugin.path, plugin.lines);
}

void PlugstackEditor::comment_out_plugin() {
  while (std::optional<PluginLine> plugin = find_plugin(draft_, path_)) {
    plugin->line().text.insert(0, "#");
    draft_.set_lines(plugin->path, plugin->lines);
  }
}

}  // namespace iogate::setup
