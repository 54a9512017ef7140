// Splits a file into lines and their endings, and joins them again.

#include "tools/setup/lines.hpp"

#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

bool is_continued(std::string_view line) {
  // A '#' may begin a comment, or stand in quotes.
  return trim(line.substr(0, line.find('#'))).ends_with('\\') || trim(line).ends_with('\\');
}

}  // namespace

std::vector<Line> split_lines(std::string_view text) {
  // As in iogate.conf, CR alone ends a line only in a file that has no LF.
  const char last = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<Line> lines;
  for (const std::string_view part : split(text, last)) {
    if (part.ends_with('\r')) {
      lines.push_back({std::string(part.substr(0, part.size() - 1)), "\r\n"});
    } else {
      lines.push_back({std::string(part), std::string(1, last)});
    }
  }
  lines.back() = {std::string(text.substr(text.rfind(last) + 1)), ""};
  if (lines.back().text.empty()) lines.pop_back();
  return lines;
}

std::string join_lines(const std::vector<Line>& lines) {
  std::string text;
  for (const Line& line : lines) text += line.text + line.ending;
  return text;
}

std::string usual_ending(const std::vector<Line>& lines) {
  return lines.empty() || lines.front().ending.empty() ? "\n" : lines.front().ending;
}

void append_line(std::vector<Line>& lines, std::string text) {
  const std::string ending = usual_ending(lines);
  if (!lines.empty()) {
    if (lines.back().ending.empty()) lines.back().ending = ending;
    if (is_continued(lines.back().text)) lines.push_back({"", ending});
  }
  lines.push_back({std::move(text), ending});
}

}  // namespace iogate::setup
