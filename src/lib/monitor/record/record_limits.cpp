// Keeps the record within its size and age. Minutes become hours first, and then the oldest is
// dropped.

#include <algorithm>
#include <cmath>

#include "monitor/record/record.hpp"

namespace iogate {
namespace {

/// An admin looks into the night's incident the next day.
constexpr double kMinutesLast = 24 * JobRecord::kHour;
/// In a full record, the minutes cover at most this part of its time.
constexpr double kMinutesPart = 1.0 / 7;
/// Each call drops at most this part of the record's time, so that no transaction is large.
constexpr double kDroppedPart = 1.0 / 500;
/// The rest is for the log of the latest changes.
constexpr double kUsablePart = 0.9;

}  // namespace

double JobRecord::used_bytes() {
  return database_
      .number(
          "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
          "pragma_freelist_count, pragma_page_size")
      .value_or(0);
}

std::optional<double> JobRecord::first_minute() {
  return database_.number("SELECT min(began) FROM sums WHERE length = 60");
}

void JobRecord::coarsen(double minute) {
  database_.run(R"(
    INSERT INTO periods SELECT 3600, began / 3600 * 3600, run, storage, read_bytes, written_bytes,
      requests, stream_ms, metadata_requests, metadata_ms FROM periods WHERE length = 60 AND began = ?
    ON CONFLICT DO UPDATE SET read_bytes = read_bytes + excluded.read_bytes,
      written_bytes = written_bytes + excluded.written_bytes, requests = requests + excluded.requests,
      stream_ms = stream_ms + excluded.stream_ms, metadata_ms = metadata_ms + excluded.metadata_ms,
      metadata_requests = metadata_requests + excluded.metadata_requests)",
                {minute});
  database_.run("DELETE FROM periods WHERE length = 60 AND began = ?", {minute});
  database_.run("DELETE FROM sums WHERE length = 60 AND began = ?", {minute});
}

void JobRecord::drop_until(double time) {
  database_.run("DELETE FROM totals WHERE run IN (SELECT id FROM runs WHERE ended <= ?)", {time});
  database_.run("DELETE FROM open_runs WHERE run IN (SELECT id FROM runs WHERE ended <= ?)",
                {time});
  std::vector<double> classes;
  database_.run("DELETE FROM runs WHERE ended <= ? RETURNING class", {time},
                [&](sql::Row row) { classes.push_back(row.number()); });
  for (const double id : classes)
    database_.run(
        "DELETE FROM classes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE class = ?1)",
        {id});
  for (const std::int64_t length : {kMinute, kHour}) {
    database_.run("DELETE FROM periods WHERE length = ?1 AND began <= ?2 - ?1", {length, time});
    database_.run("DELETE FROM sums WHERE length = ?1 AND began <= ?2 - ?1", {length, time});
  }
}

bool JobRecord::trim(const Limits& limits, WallTime wall) {
  const double now = unix_seconds(wall);
  const auto first = [&](const char* sql) { return database_.number(sql).value_or(now + kHour); };
  const double minute = first_minute().value_or(now + kHour);
  const double oldest =
      std::min({first("SELECT min(ended) FROM runs"), minute + kMinute,
                first("SELECT min(began) + 3600 FROM periods WHERE length = 3600")});
  const bool is_full = used_bytes() > kUsablePart * limits.bytes;

  // An hour's minutes go together, since a reader spreads an hour's use over all of it.
  const double minutes_from = is_full ? now - std::min(kMinutesPart * (now - oldest), kMinutesLast)
                                      : std::floor((now - kMinutesLast) / kHour) * kHour;
  const double kept_from = is_full ? now : now - limits.age.count();
  if (minute < minutes_from) {
    database_.transaction([&] { coarsen(minute); });
  } else if (oldest < kept_from) {
    database_.transaction(
        [&] { drop_until(std::min(oldest + kDroppedPart * (now - oldest), kept_from)); });
  } else {
    // Free pages are used again, so the file need only shrink if the limit has.
    const double spare =
        database_.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            .value_or(0) -
        limits.bytes;
    if (is_full || spare <= 0) return false;
    database_.script("PRAGMA incremental_vacuum(1000)");
  }
  return true;
}

}  // namespace iogate
