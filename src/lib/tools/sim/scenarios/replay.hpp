#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/sim/model/scenario.hpp"

namespace iogate::sim {

struct TraceOptions {
  /// Keeps only this partition's jobs: a name, or in SWF a number.
  std::optional<std::string> partition;
  /// Of the users whose jobs say nothing of their IO, this part is taken to be IO-bound.
  double io_users = 0.3;
  /// The weight of those users' jobs. The others' is 0.
  double io_weight = 0.8;
  /// Draws those users.
  std::uint64_t seed = 1;
  /// The kB/s per core that count as weight 1.
  double intensity_scale = kDefaultIntensityScale;
};

struct Trace {
  Workload workload;
  /// Records of jobs that never ran or have not ended, and rows that cannot be read.
  std::size_t skipped = 0;
  // Where the jobs' weights came from:
  std::size_t tagged = 0;
  std::size_t measured = 0;
  std::size_t assumed = 0;
  /// It is from sacct, and no job has a comment.
  bool lacks_comments = false;
  int widest_job = 0;
  /// The most cores that were in use at once, as recorded.
  int peak_cores = 0;
};

/// Turns the records of a trace into jobs with weights. Throws Error with `name`, the line and the
/// cause.
Trace read_trace(std::string_view text, const std::string& name, const TraceOptions& options = {});

/// For the user: what was read, and what to do about a trace that cannot hold tags.
std::string summary_of(const Trace& trace);

/// Reads a file, through gzip if it is compressed.
Trace load_trace(const std::string& path, const TraceOptions& options = {});

/// The trace on a cluster of `cores`, by default as many as it used at its peak, with storage that
/// collapses once an eighth of them read.
Scenario trace_scenario(Trace trace, std::optional<int> cores = std::nullopt);

}  // namespace iogate::sim
