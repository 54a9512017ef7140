#pragma once

#include <string_view>

#include "tools/trace/lines.hpp"
#include "tools/trace/record.hpp"

namespace iogate::trace {

/// Whether `line` names sacct's columns.
bool is_sacct_header(std::string_view line);
/// Whether such a header has all that a job needs.
bool has_sacct_columns(std::string_view header);

/// Reads from the line that is_sacct_header() accepts. Throws Error with the cause, and leaves
/// `lines` at the line in question.
void read_sacct(Lines& lines, const RecordSink& sink);

}  // namespace iogate::trace
