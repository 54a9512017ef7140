#pragma once

#include <string>
#include <string_view>

#include "tools/trace/record.hpp"

namespace iogate::trace {

enum class Format { kSwf, kSacct };

/// Reads the Standard Workload Format or the output of `sacct --parsable2`, telling them apart by
/// content. Throws Error with `name`, the line and the cause, also for an Error from `sink`.
Format read_records(std::string_view text, const std::string& name, const RecordSink& sink);

/// The text of a trace file, through gzip if it is compressed.
std::string load_text(const std::string& path);

}  // namespace iogate::trace
