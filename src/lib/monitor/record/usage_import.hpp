#pragma once

// The one place that reads usage.json, in which both releases 0.1.0 kept their measured jobs.

#include "common/config/config.hpp"
#include "monitor/record/record.hpp"

namespace iogate {

std::string usage_path(const std::string& state_dir);

/// Puts the jobs of the file's `text` into the record, unless it has them. They replace those of
/// any other such text. Throws Error for a damaged file, and then changes nothing.
void import_usage(std::string_view text, const Config& config, JobRecord& record);

/// The same for the file in StateDir, if there is one.
void import_usage(const Config& config, JobRecord& record);

}  // namespace iogate
