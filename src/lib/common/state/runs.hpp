#pragma once

// What only slurmctld knows of a job: who and what it is, when it ran, and what iogate did to it.
// The gate appends a line to runs.jsonl at each start and end, and the monitor follows that file.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/kinds/job_class.hpp"
#include "common/state/delays.hpp"

namespace iogate {

/// One run of a job. A job that is requeued has several.
struct Run {
  std::uint32_t job = 0;
  /// The id under which its array was submitted, and its index there. Both are 0 outside an array.
  std::uint32_t array = 0;
  std::uint32_t task = 0;
  UserClass kind{};
  std::string name{};
  std::string account{};
  std::uint32_t cpus = 1;
  /// The weight in the job's own tag.
  std::optional<double> declared{};
  WallTime started{};
  /// For how long the gate held it. Only the line of its start has this.
  Seconds held{0};

  std::optional<WallTime> ended{};
  /// It failed, or was cancelled or requeued. Reaching the time limit is no failure.
  bool has_failed = false;
  LostTime lost{};
  /// What was added to its time limit.
  Seconds given{0};
  /// Where its batch script runs, if it has one. Only the line of its start has this.
  std::string node{};
};

std::string encode_run(const Run& run);
/// Throws Error for a damaged line.
Run decode_run(std::string_view line);

/// Throws Error if the file cannot be written. When it is full it becomes runs.1.jsonl.
void append_runs(const std::string& state_dir, const std::vector<Run>& runs);

/// How far the monitor has read.
struct RunsPosition {
  /// From the file's first line, which differs for each file.
  std::string file;
  std::int64_t offset = 0;

  bool operator==(const RunsPosition&) const = default;
};

/// Returns the whole lines after `position`, and moves it on. It skips damaged lines, and throws
/// Error for a file that is unreadable or in a newer format.
std::vector<Run> read_runs(const std::string& state_dir, RunsPosition& position);

}  // namespace iogate
