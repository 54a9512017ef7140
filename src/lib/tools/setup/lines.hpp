#pragma once

// A text file as lines, which can be changed while every other byte stays as it is.

#include <string>
#include <string_view>
#include <vector>

namespace iogate::setup {

struct Line {
  std::string text;
  /// LF, CRLF or CR. Only a file's last line can have none.
  std::string ending;
};

std::vector<Line> split_lines(std::string_view text);
std::string join_lines(const std::vector<Line>& lines);

/// The ending of the first line, or LF.
std::string usual_ending(const std::vector<Line>& lines);

/// Adds a line at the end, which does not continue the line before it.
void append_line(std::vector<Line>& lines, std::string text);

}  // namespace iogate::setup
