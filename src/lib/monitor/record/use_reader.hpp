#pragma once

// What the queries of use_query.hpp share: the record's periods, cut to a span of time.

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "common/util/text.hpp"
#include "monitor/record/use_query.hpp"

namespace iogate::use_reading {

inline constexpr double kMinute = JobRecord::kMinute;
inline constexpr double kHour = JobRecord::kHour;
inline constexpr double kNever = 1e12;

/// In Unix seconds.
struct Span {
  double since = 0;
  double until = 0;

  double length() const { return std::max(until - since, 0.0); }
  bool has(double time) const { return since <= time && time < until; }
  Span within(const Span& other) const {
    return {std::max(since, other.since), std::min(until, other.until)};
  }
  /// The part of this that lies in `other`, from 0 to 1.
  double part_in(const Span& other) const { return within(other).length() / length(); }
  /// All the periods of that length that it touches.
  Span widened(double period) const {
    return {std::floor(since / period) * period, std::ceil(until / period) * period};
  }
  /// The same without the first and the last of them.
  Span inner(double period) const {
    const Span all = widened(period);
    return {all.since + period, std::max(all.until - period, all.since + period)};
  }
};

/// The part of a period over which a run's use in it is spread. A last report can arrive in the
/// period after the run's end, so it is never empty.
inline Span lived_part(const Span& period, const Span& life) {
  constexpr double kMoment = 0.01;
  const double since = std::clamp(life.since, period.since, period.until - 2 * kMoment);
  return {since, std::clamp(life.until, since + kMoment, period.until)};
}

struct RunFacts {
  UseRow names;
  /// For a run that goes on, it ends with the latest report that has been written.
  Span life;
};

/// A run, and the number of an SE.
using RunOnStorage = std::pair<RunId, std::int64_t>;
using RunsUse = std::map<RunOnStorage, Amounts>;

/// The record, narrowed to a scope.
class Reader {
 public:
  Reader(JobRecord& record, const UseScope& scope)
      : database(record.database()),
        span{unix_seconds(scope.since), unix_seconds(scope.until)},
        minutes{record.first_minute().value_or(kNever), kNever},
        uid(scope.uid),
        few_periods_(scope.few_periods) {
    if (scope.storage) storage = -1;
    database.run("SELECT id, name FROM storage", {}, [&](sql::Row row) {
      const std::int64_t id = row.integer();
      storage_names[id] = row.text();
      if (scope.storage && iequals(*scope.storage, storage_names[id])) storage = id;
    });
  }

  bool has_few_periods() {
    double count = 0;
    for (const double length : {kMinute, kHour}) {
      const Span periods = span.widened(length);
      count += database
                   .number(
                       "SELECT count(*) FROM (SELECT 1 FROM periods WHERE length = ? AND "
                       "began >= ? AND began < ? LIMIT ?)",
                       {length, periods.since, periods.until, few_periods_ + 1})
                   .value_or(0);
    }
    return count <= few_periods_;
  }

  /// Null for a run that is out of the scope, or has been dropped.
  const RunFacts* facts_of(RunId id) {
    const auto [found, is_new] = facts_.try_emplace(id);
    if (is_new) found->second = read_facts(id);
    return found->second ? &*found->second : nullptr;
  }

  /// Calls `visit(RunOnStorage, Span, Amounts)` for each run's use in the periods of that length
  /// that begin in `range`.
  template <typename Visit>
  void scan(double length, const Span& range, Visit visit) {
    database.run(R"(
      SELECT began, run, storage, read_bytes, written_bytes, requests, stream_ms, metadata_requests,
        metadata_ms
      FROM periods WHERE length = ? AND began >= ? AND began < ? AND storage = coalesce(?, storage))",
                 {length, range.since, range.until, storage}, [&](sql::Row row) {
                   const double began = row.number();
                   const RunOnStorage key{row.integer(), row.integer()};
                   if (const RunFacts* facts = facts_of(key.first))
                     visit(key, lived_part({began, began + length}, facts->life), amounts_in(row));
                 });
  }

  /// Adds what those periods have within the scope's time.
  void add_periods(double length, const Span& range, RunsUse& use) {
    scan(length, range, [&](const RunOnStorage& key, const Span& lived, const Amounts& amounts) {
      if (const double part = lived.part_in(span); part > 0) use[key].add(amounts, part);
    });
  }

  sql::Database& database;
  const Span span;
  /// The time for which the record has minutes.
  const Span minutes;
  const std::optional<std::uint32_t> uid;
  std::optional<std::int64_t> storage;
  std::map<std::int64_t, std::string> storage_names;

 private:
  std::optional<RunFacts> read_facts(RunId id) {
    std::optional<RunFacts> facts;
    database.run(R"(
      SELECT job, array_job, task, uid, account, runs.name, cpus, declared, paused, started,
        coalesce(ended, (SELECT heard FROM open_runs WHERE run = runs.id), ?)
      FROM runs JOIN classes ON classes.id = class WHERE runs.id = ? AND uid = coalesce(?, uid))",
                 {kNever, id, uid}, [&](sql::Row row) {
                   facts = {{.storage = "",
                             .job = row.integer<std::uint32_t>(),
                             .array = row.integer<std::uint32_t>(),
                             .task = row.integer<std::uint32_t>(),
                             .uid = row.integer<std::uint32_t>(),
                             .account = row.text(),
                             .name = row.text(),
                             .jobs = 1,
                             .cpus = row.number(),
                             .declared_weight = row.number_or_null(),
                             .paused = Seconds(row.number())},
                            {row.number(), row.number()}};
                 });
    return facts;
  }

  int few_periods_;
  std::unordered_map<RunId, std::optional<RunFacts>> facts_;
};

}  // namespace iogate::use_reading
