// Each user's streams over time, for the report's charts.

#include <vector>

#include "monitor/record/use_reader.hpp"

namespace iogate {
namespace {

using use_reading::kHour;
using use_reading::kMinute;
using use_reading::lived_part;
using use_reading::Reader;
using use_reading::RunOnStorage;
using use_reading::Span;

/// A user's use, which is even over its time.
struct Piece {
  std::uint32_t uid = 0;
  Span time;
  double stream_seconds = 0;
  double metadata_seconds = 0;
};

std::vector<Piece> pieces_of_runs(Reader& reader) {
  std::vector<Piece> pieces;
  for (const double length : {kMinute, kHour}) {
    reader.scan(length, reader.span.widened(length),
                [&](const RunOnStorage& key, const Span& lived, const Amounts& used) {
                  pieces.push_back({reader.facts_of(key.first)->names.uid, lived,
                                    used.stream_seconds, used.metadata_seconds});
                });
  }
  return pieces;
}

/// Minutes, and what their hours have beyond them. A long time needs only the hours.
std::vector<Piece> pieces_of_sums(Reader& reader) {
  constexpr double kLongestInMinutes = 48 * kHour;
  const Span hours = reader.span.widened(kHour);
  const double now = unix_seconds(wall_now());
  std::vector<Piece> pieces;
  std::map<std::pair<double, std::uint32_t>, Piece> rest_of_hours;
  for (const double length : {kHour, kMinute}) {
    if (length == kMinute && reader.span.length() > kLongestInMinutes) break;
    reader.database.run(R"(
      SELECT began, uid, total(stream_ms) / 1000, total(metadata_ms) / 1000 FROM sums
      WHERE length = ? AND began >= ? AND began < ? AND storage = coalesce(?, storage)
        AND uid = coalesce(?, uid)
      GROUP BY began, uid)",
                        {length, hours.since, hours.until, reader.storage, reader.uid},
                        [&](sql::Row row) {
                          const double began = row.number();
                          const Piece piece{row.integer<std::uint32_t>(),
                                            lived_part({began, began + length}, {0, now}),
                                            row.number(), row.number()};
                          Piece& rest = rest_of_hours[{std::floor(began / kHour), piece.uid}];
                          if (length == kHour) {
                            rest = piece;
                            return;
                          }
                          pieces.push_back(piece);
                          rest.stream_seconds -= piece.stream_seconds;
                          rest.metadata_seconds -= piece.metadata_seconds;
                        });
  }
  for (const auto& [key, rest] : rest_of_hours) {
    // The record counts whole milliseconds, so less is an error of rounding.
    if (rest.stream_seconds > 0.0005) pieces.push_back(rest);
  }
  return pieces;
}

struct Series {
  std::uint32_t uid = 0;
  double stream_seconds = 0;
  double metadata_seconds = 0;
  std::vector<double> streams{};

  /// `streams` has the equal parts of `span`, if any.
  void add(const Piece& piece, const Span& span) {
    const double part = piece.time.part_in(span);
    stream_seconds += part * piece.stream_seconds;
    metadata_seconds += part * std::max(piece.metadata_seconds, 0.0);
    if (streams.empty() || part == 0) return;
    const double step = span.length() / static_cast<double>(streams.size());
    auto index = static_cast<std::size_t>(std::max(piece.time.since - span.since, 0.0) / step);
    for (; index < streams.size(); ++index) {
      const double began = span.since + static_cast<double>(index) * step;
      if (began >= piece.time.until) break;
      streams[index] += piece.stream_seconds * piece.time.part_in({began, began + step}) / step;
    }
  }

  Json json() const {
    return Json::object({{"uid", uid},
                         {"stream_seconds", stream_seconds},
                         {"metadata_seconds", metadata_seconds},
                         {"streams", streams}});
  }
};

}  // namespace

Json streams_by_user(JobRecord& record, const UseScope& scope, const SeriesShape& shape) {
  Reader reader(record, scope);
  const std::vector<Piece> pieces =
      reader.has_few_periods() ? pieces_of_runs(reader) : pieces_of_sums(reader);
  std::unordered_map<std::uint32_t, Series> totals;
  for (const Piece& piece : pieces) totals[piece.uid].add(piece, reader.span);
  std::vector<std::pair<double, std::uint32_t>> ranked;
  for (const auto& [uid, total] : totals) {
    const double seconds = shape.by_metadata ? total.metadata_seconds : total.stream_seconds;
    if (seconds > 0) ranked.emplace_back(-seconds, uid);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min<std::size_t>(ranked.size(), shape.most_users));

  Series others{.streams = std::vector<double>(shape.parts)};
  std::unordered_map<std::uint32_t, Series> named;
  for (const auto& [rank, uid] : ranked) named[uid] = {.uid = uid, .streams = others.streams};
  for (const Piece& piece : pieces) {
    const auto found = named.find(piece.uid);
    (found != named.end() ? found->second : others).add(piece, reader.span);
  }
  Json users = Json::array();
  for (const auto& [rank, uid] : ranked) users.push(named.at(uid).json());
  return Json::object({{"users", users}, {"others", others.json()}});
}

}  // namespace iogate
