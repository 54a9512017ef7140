#pragma once

// The record of jobs, in record.db: each run's totals, and its use of each SE minute by minute.
// Only the monitor writes it. record.cpp has the tables.

#include <functional>

#include "monitor/record/open_runs.hpp"
#include "monitor/record/sqlite.hpp"

namespace iogate {

std::string record_path(const std::string& state_dir);

/// Takes the six columns of amounts, in the order that every table has them.
Amounts amounts_in(sql::Row& row);

/// Every call throws Error if the disk fails or is full, and then changes nothing. sql::Unusable
/// says that the file is damaged or in a newer format.
class JobRecord {
 public:
  /// The lengths of its periods, in seconds.
  static constexpr std::int64_t kMinute = 60;
  static constexpr std::int64_t kHour = 3600;

  /// Makes the tables if it is to write and there are none. The path ":memory:" needs no file.
  JobRecord(const std::string& path, sql::Database::Access access);

  /// A reader may come before the monitor has made them.
  bool has_tables() { return database_.number("PRAGMA user_version") > 0; }

  /// What a monitor that starts needs in order to go on where the last one stopped.
  struct Resumption {
    std::vector<SavedRun> open;
    std::vector<RunRecord> teachers;
    RunId last_id = 0;
    RunsPosition position;
  };

  Resumption resume();
  /// The latest runs that teach, of each user and class.
  std::vector<RunRecord> teachers();
  /// `position` is how far runs.jsonl had been read when the runs were taken.
  void write(const std::vector<SavedRun>& runs, const RunsPosition& position);

  struct Limits {
    double bytes;
    Seconds age;
  };

  /// Does a part of what keeps the record within its limits. Returns whether more remains to be
  /// done.
  bool trim(const Limits& limits, WallTime wall);

  // For those that add to it or ask it in their own ways:
  sql::Database& database() { return database_; }
  /// Call it within a transaction. `jobs` is the number of runs that the record is the sum of.
  void write_run(const RunRecord& record, std::int64_t jobs = 1);
  RunRecord read_run(RunId id);
  /// The Unix time from which it has minutes as well as hours. Empty if it has none.
  std::optional<double> first_minute();

 private:
  class Sums;

  std::int64_t storage_id(const std::string& name);
  void count_first_uses(const SavedRun& run, Sums& sums);
  void write_minutes(const SavedRun& run, Sums& sums);
  double used_bytes();
  void coarsen(double minute);
  void drop_until(double time);

  sql::Database database_;
};

}  // namespace iogate
