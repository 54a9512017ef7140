#include "common/util/table.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace iogate {

std::string lay_out(const std::vector<TableColumn>& columns) {
  std::vector<std::string> lines(columns.at(0).cells.size());
  for (const TableColumn& column : columns) {
    const std::size_t width = std::ranges::max(column.cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column.is_figure ? fmt::format("{:>{}}  ", column.cells.at(i), width)
                                   : fmt::format("{:<{}}  ", column.cells.at(i), width);
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  return text;
}

}  // namespace iogate
