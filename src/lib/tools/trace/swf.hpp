#pragma once

#include <string_view>

#include "tools/trace/lines.hpp"
#include "tools/trace/record.hpp"

namespace iogate::trace {

/// Whether `line` is a job of the Standard Workload Format.
bool is_swf_record(std::string_view line);

/// Reads from the line that is_swf_record() accepts. Throws Error with the cause, and leaves
/// `lines` at the line in question.
void read_swf(Lines& lines, const RecordSink& sink);

}  // namespace iogate::trace
