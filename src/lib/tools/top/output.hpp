#pragma once

#include <span>
#include <string>

#include "common/util/json.hpp"
#include "tools/top/rows.hpp"

namespace iogate::top {

/// An array with an object for each row.
Json to_json(std::span<const Row> rows, Grouping grouping);

/// The whole document of --json.
Json to_json(const View& view, Grouping grouping);

/// A heading and a line for each row, with no control characters.
std::string table(std::span<const Row> rows, Grouping grouping);

}  // namespace iogate::top
