#pragma once

#include <string>
#include <string_view>

namespace iogate {

/// A name with '#' for each part that differs between jobs of one kind: serial numbers, UUIDs,
/// hashes, random strings, and what known workflow tools add for a sample or a run.
std::string name_pattern(std::string_view name);

/// Whether a pattern has only the words that Slurm and tools use when nobody names the job.
bool says_nothing(std::string_view pattern);

/// The pattern of a job's name; or of its comment, if only that says what the job does.
std::string kind_of_work(std::string_view name, std::string_view comment);

}  // namespace iogate
