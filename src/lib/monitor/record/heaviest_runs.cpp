#include "monitor/record/heaviest_runs.hpp"

#include <vector>

namespace iogate::use_reading {
namespace {

/// It reads twice as many runs as it lists, since the estimates are rough.
constexpr std::size_t kMostCandidates = 2 * kMostFound;
/// Jobs that last for days have many periods each, so fewer of them are read.
constexpr double kMostLookUps = 60'000;
constexpr int kSamples = 8;

using Estimates = std::map<RunOnStorage, double>;

/// From a few moments. This finds a long run that was heavy only then.
Estimates estimate_by_samples(Reader& reader) {
  Estimates estimates;
  const double gap = reader.span.length() / kSamples;
  for (int sample = 0; sample < kSamples; ++sample) {
    const double moment = reader.span.since + (sample + 0.5) * gap;
    for (const double length : {kMinute, kHour}) {
      reader.database.run(
          R"(
        SELECT run, storage, stream_ms FROM periods
        WHERE length = ?1 AND began = ?2 AND storage = coalesce(?3, storage) AND (?4 IS NULL OR
          ?4 = (SELECT uid FROM totals WHERE totals.run = periods.run LIMIT 1))
        ORDER BY stream_ms DESC LIMIT ?5)",
          {length, std::floor(moment / length) * length, reader.storage, reader.uid, kMostFound},
          [&](sql::Row row) {
            const RunOnStorage key{row.integer(), row.integer()};
            const double streams = row.number() / length;
            if (const RunFacts* facts = reader.facts_of(key.first))
              estimates[key] += streams * std::min(gap, facts->life.within(reader.span).length());
          });
    }
  }
  return estimates;
}

/// From the largest totals of the runs that ended in each hour, by the part of each one's life that
/// lies in the time. This finds a short run that no sample meets.
void estimate_by_totals(Reader& reader, Estimates& estimates) {
  const auto next_hour = [&](double after) {
    return reader.database.number("SELECT min(end_hour) FROM totals WHERE end_hour > ?", {after});
  };
  for (std::optional<double> hour = next_hour(reader.span.since / kHour - 1); hour;
       hour = next_hour(*hour)) {
    reader.database.run(
        R"(
      SELECT run, storage, stream_ms * (min(coalesce(ended, ?6), ?6) - max(started, ?5)) /
        max(coalesce(ended - started, wall), 0.01)
      FROM (SELECT run, storage, stream_ms FROM totals
            WHERE end_hour = ?1 AND storage = coalesce(?2, storage) AND uid = coalesce(?3, uid)
            ORDER BY stream_ms DESC LIMIT ?4) CROSS JOIN runs ON id = run
      WHERE run > 0 AND started < ?6 AND coalesce(ended, ?6) > ?5)",
        {*hour, reader.storage, reader.uid, kMostFound, reader.span.since, reader.span.until},
        [&](sql::Row row) {
          double& estimate = estimates[{row.integer(), row.integer()}];
          estimate = std::max(estimate, row.number());
        });
  }
}

/// Adds to `look_ups` the periods that it has looked for.
Amounts use_of_run(Reader& reader, const RunOnStorage& key, const Span& life, double& look_ups) {
  Amounts used;
  // A last report may be counted a moment after the run's end.
  const Span counted{life.since, life.until + kMinute};
  if (reader.span.has(counted.since) && reader.span.has(counted.until)) {
    reader.database.run(R"(
      SELECT read_bytes, written_bytes, requests, stream_ms, metadata_requests, metadata_ms
      FROM totals WHERE run = ? AND storage = ?)",
                        {key.first, key.second}, [&](sql::Row row) { used = amounts_in(row); });
    return used;
  }
  const Span wanted = counted.within(reader.span).within({0, unix_seconds(wall_now())});
  for (const double length : {kMinute, kHour}) {
    const Span periods =
        (length == kMinute ? wanted.within(reader.minutes) : wanted).widened(length);
    if (periods.length() == 0) continue;
    look_ups += periods.length() / length;
    reader.database.run(
        R"(
      WITH RECURSIVE times (time) AS
        (SELECT ?2 UNION ALL SELECT time + ?1 FROM times WHERE time + ?1 < ?3)
      SELECT began, read_bytes, written_bytes, requests, stream_ms, metadata_requests, metadata_ms
      FROM times CROSS JOIN periods ON length = ?1 AND began = time AND run = ?4 AND storage = ?5)",
        {length, periods.since, periods.until, key.first, key.second}, [&](sql::Row row) {
          const double began = row.number();
          used.add(amounts_in(row), lived_part({began, began + length}, life).part_in(reader.span));
        });
  }
  return used;
}

}  // namespace

RunsUse use_of_heaviest_runs(Reader& reader) {
  Estimates estimates = estimate_by_samples(reader);
  estimate_by_totals(reader, estimates);
  std::vector<std::pair<double, RunOnStorage>> ranked;
  for (const auto& [key, estimate] : estimates) ranked.emplace_back(-estimate, key);
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kMostCandidates));

  RunsUse use;
  double look_ups = 0;
  for (const auto& [rank, key] : ranked) {
    const RunFacts* facts = reader.facts_of(key.first);
    if (facts == nullptr || look_ups > kMostLookUps) continue;
    const Amounts used = use_of_run(reader, key, facts->life, look_ups);
    if (used != Amounts{}) use[key] = used;
  }
  return use;
}

}  // namespace iogate::use_reading
