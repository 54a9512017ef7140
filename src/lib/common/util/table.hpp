#pragma once

#include <string>
#include <vector>

namespace iogate {

struct TableColumn {
  /// Figures are aligned to the right.
  bool is_figure = false;
  /// The heading, and then one for each row.
  std::vector<std::string> cells;
};

/// A line for each row, with the columns side by side.
std::string lay_out(const std::vector<TableColumn>& columns);

}  // namespace iogate
