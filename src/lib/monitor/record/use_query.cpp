#include "monitor/record/use_query.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr double kMinute = JobRecord::kMinute;
constexpr double kHour = JobRecord::kHour;
constexpr double kNever = 1e12;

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
Span lived_part(const Span& period, const Span& life) {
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

RunsUse use_of_every_run(Reader& reader) {
  RunsUse use;
  for (const double length : {kMinute, kHour})
    reader.add_periods(length, reader.span.widened(length), use);
  return use;
}

// The search for the heaviest runs of a time that has too many to read. It makes two estimates of
// each run's stream time, and reads the true figures of those that come out best.

/// It reads twice as many runs as it lists, since the estimates are rough.
constexpr std::size_t kMostFound = 100;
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

/// The rows of users or of accounts.
class Groups {
 public:
  explicit Groups(UseBy by) : by_(by) {}

  /// `life` is for how long the row's one run lived within the time.
  void add(const UseRow& row, double life = 0) {
    Group& group = groups_[{by_ == UseBy::kUser ? row.uid : 0,
                            by_ == UseBy::kAccount ? row.account : "", row.storage}];
    group.sum.jobs += row.jobs;
    group.sum.used.add(row.used);
    group.sum.cpus += row.cpus;
    group.sum.paused += row.paused;
    group.cpu_time += row.cpus * life;
    group.measured += row.measured_weight.value_or(0) * row.cpus * life;
    if (row.declared_weight)
      group.declared = group.declared.value_or(0) + *row.declared_weight * row.cpus * life;
  }

  std::vector<UseRow> rows() const {
    std::vector<UseRow> rows;
    for (const auto& [key, group] : groups_) {
      if (group.sum.used == Amounts{}) continue;
      UseRow& row = rows.emplace_back(group.sum);
      std::tie(row.uid, row.account, row.storage) = key;
      // The sums do not count a run that started earlier, and was idle at both ends of the time.
      row.jobs = std::max(row.jobs, 1);
      if (group.cpu_time == 0) continue;
      row.measured_weight = group.measured / group.cpu_time;
      if (group.declared) row.declared_weight = *group.declared / group.cpu_time;
    }
    return rows;
  }

 private:
  struct Group {
    UseRow sum;
    double cpu_time = 0;
    double measured = 0;
    std::optional<double> declared;
  };

  UseBy by_;
  std::map<std::tuple<std::uint32_t, std::string, std::string>, Group> groups_;
};

std::vector<UseRow> rows_of(Reader& reader, const RunsUse& use, UseBy by) {
  std::vector<UseRow> rows;
  Groups groups(by);
  for (const auto& [key, used] : use) {
    const RunFacts& facts = *reader.facts_of(key.first);
    const double life = facts.life.within(reader.span).length();
    UseRow row = facts.names;
    row.storage = reader.storage_names[key.second];
    row.used = used;
    if (life > 0) row.measured_weight = std::min(used.stream_seconds / (row.cpus * life), 1.0);
    if (by == UseBy::kJob) {
      rows.push_back(std::move(row));
    } else {
      groups.add(row, life);
    }
  }
  return by == UseBy::kJob ? rows : groups.rows();
}

void add_sums(Reader& reader, double length, const Span& range, Groups& groups) {
  reader.database.run(R"(
    SELECT storage, uid, account, total(jobs), total(read_bytes), total(written_bytes),
      total(requests), total(stream_ms), total(metadata_requests), total(metadata_ms)
    FROM sums WHERE length = ? AND began >= ? AND began < ? AND storage = coalesce(?, storage)
      AND uid = coalesce(?, uid)
    GROUP BY uid, account, storage)",
                      {length, range.since, range.until, reader.storage, reader.uid},
                      [&](sql::Row row) {
                        groups.add({.storage = reader.storage_names[row.integer()],
                                    .uid = row.integer<std::uint32_t>(),
                                    .account = row.text(),
                                    .jobs = row.integer<int>(),
                                    .used = amounts_in(row)});
                      });
}

/// The inner hours come from the sums, and so do the inner minutes of the two outer hours. Only the
/// first and the last minute and hour are read run by run.
std::vector<UseRow> summed_rows(Reader& reader, UseBy by) {
  const Span hours = reader.span.inner(kHour);
  const Span minutes = reader.span.inner(kMinute);
  Groups groups(by);
  add_sums(reader, kHour, hours, groups);
  add_sums(reader, kMinute, minutes.within({0, hours.since}), groups);
  add_sums(reader, kMinute, minutes.within({hours.until, kNever}), groups);

  RunsUse outer;
  for (const double length : {kMinute, kHour}) {
    const Span all = reader.span.widened(length);
    const Span inner = reader.span.inner(length);
    reader.add_periods(length, {all.since, inner.since}, outer);
    reader.add_periods(length, {inner.until, all.until}, outer);
  }
  for (const auto& [key, used] : outer) {
    const RunFacts& facts = *reader.facts_of(key.first);
    const double started = facts.life.since;
    const bool is_counted = hours.has(started) || minutes.within(reader.minutes).has(started);
    groups.add({.storage = reader.storage_names[key.second],
                .uid = facts.names.uid,
                .account = facts.names.account,
                .jobs = is_counted ? 0 : 1,
                .used = used});
  }
  return groups.rows();
}

/// How many of the first rows are sure to fit in a message.
std::size_t rows_that_fit(const std::vector<UseRow>& rows) {
  // Names are printable, so JSON at most doubles them.
  constexpr std::size_t kBytesOfFigures = 256;
  std::size_t bytes = service::kMaxRequestBytes;
  std::size_t count = 0;
  for (const UseRow& row : rows) {
    bytes += kBytesOfFigures + 2 * (row.storage.size() + row.account.size() + row.name.size());
    if (bytes > service::kMaxAnswerBytes) break;
    ++count;
  }
  return count;
}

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

UseList list_use(JobRecord& record, const UseScope& scope, UseBy by, std::size_t most) {
  Reader reader(record, scope);
  UseList list;
  std::size_t kept = most;
  bool is_search = false;
  if (reader.has_few_periods()) {
    list.rows = rows_of(reader, use_of_every_run(reader), by);
  } else if (by == UseBy::kJob) {
    list.rows = rows_of(reader, use_of_heaviest_runs(reader), by);
    kept = std::min(kept, kMostFound);
    is_search = !list.rows.empty();
  } else {
    list.rows = summed_rows(reader, by);
    list.is_summed = true;
  }
  std::ranges::stable_sort(list.rows, std::greater(), [](const UseRow& row) {
    return std::pair(row.used.stream_seconds, row.used.read_bytes + row.used.written_bytes);
  });
  kept = std::min(kept, rows_that_fit(list.rows));
  list.is_cut = kept < most && (is_search || kept < list.rows.size());
  list.rows.resize(kept);
  list.is_hourly = kept > 0 && reader.span.until <= reader.minutes.since;
  return list;
}

Json encode_use(const UseList& list) {
  Json rows = Json::array();
  for (const UseRow& row : list.rows) {
    Json cells = std::vector<Json>{row.storage,
                                   row.job,
                                   row.array,
                                   row.task,
                                   row.uid,
                                   row.account,
                                   row.name,
                                   row.jobs,
                                   std::llround(row.cpus),
                                   row.declared_weight,
                                   row.measured_weight,
                                   row.paused.count()};
    for (const auto amount : kAmounts) cells.push(row.used.*amount);
    rows.push(cells);
  }
  return Json::object({{"rows", rows},
                       {"cut", list.is_cut},
                       {"summed", list.is_summed},
                       {"hourly", list.is_hourly}});
}

UseList decode_use(const Json& json) {
  UseList list{{}, json["cut"].is_true(), json["summed"].is_true(), json["hourly"].is_true()};
  for (const Json& row : json["rows"].items()) {
    const std::vector<Json> cells = row.items();
    auto next = [&, index = std::size_t{0}]() mutable {
      return index < cells.size() ? cells[index++] : Json();
    };
    UseRow& read = list.rows.emplace_back(UseRow{.storage = next().text().value_or(""),
                                                 .job = next().count<std::uint32_t>(),
                                                 .array = next().count<std::uint32_t>(),
                                                 .task = next().count<std::uint32_t>(),
                                                 .uid = next().count<std::uint32_t>(),
                                                 .account = next().text().value_or(""),
                                                 .name = next().text().value_or(""),
                                                 .jobs = next().count<int>(),
                                                 .cpus = next().number().value_or(0),
                                                 .declared_weight = next().number(),
                                                 .measured_weight = next().number(),
                                                 .paused = Seconds(next().number().value_or(0))});
    for (const auto amount : kAmounts) read.used.*amount = next().number().value_or(0);
  }
  return list;
}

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
