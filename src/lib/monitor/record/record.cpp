#include "monitor/record/record.hpp"

#include <cmath>
#include <set>

#include "common/config/learn_config.hpp"
#include "common/util/json.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;

// Times are Unix seconds. Amounts are whole numbers, which SQLite stores in few bytes.
constexpr const char* kTables = R"(
  CREATE TABLE classes (id INTEGER PRIMARY KEY, uid INTEGER, vo TEXT, job_type TEXT, name TEXT,
    UNIQUE (uid, vo, job_type, name));
  CREATE TABLE storage (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
  -- A row with more than one in `jobs` is the sum of runs that are not listed.
  CREATE TABLE runs (id INTEGER PRIMARY KEY, job INTEGER, array_job INTEGER, task INTEGER,
    class INTEGER, has_class INTEGER, name TEXT, account TEXT, cpus INTEGER, declared REAL,
    started REAL, ended REAL, failed INTEGER, wall REAL, cpu_seconds REAL, held REAL, waited REAL,
    paused REAL, given REAL, opening REAL, teaches INTEGER, jobs INTEGER);
  CREATE INDEX runs_by_job ON runs (job);
  CREATE INDEX runs_by_array ON runs (array_job, task) WHERE array_job > 0;
  CREATE INDEX runs_by_class ON runs (class, teaches);
  CREATE INDEX runs_by_end ON runs (ended);
  -- The last two columns repeat the run's user and the Unix hour of its end, for the index.
  CREATE TABLE totals (run INTEGER, storage INTEGER, read_bytes INTEGER, written_bytes INTEGER,
    requests INTEGER, stream_ms INTEGER, metadata_requests INTEGER, metadata_ms INTEGER,
    opening_ms INTEGER, slot_ms INTEGER, uid INTEGER, end_hour INTEGER,
    PRIMARY KEY (run, storage)) WITHOUT ROWID;
  CREATE INDEX totals_by_streams ON totals (end_hour, stream_ms, uid);
  -- Each amount is in one period, whose `length` is 60 or 3600.
  CREATE TABLE periods (length INTEGER, began INTEGER, run INTEGER, storage INTEGER,
    read_bytes INTEGER, written_bytes INTEGER, requests INTEGER, stream_ms INTEGER,
    metadata_requests INTEGER, metadata_ms INTEGER,
    PRIMARY KEY (length, began, run, storage)) WITHOUT ROWID;
  -- The periods, added up by user and account. Here an hour includes its minutes. `jobs` counts
  -- the runs that started in the period, and have used the SE at any time.
  CREATE TABLE sums (length INTEGER, began INTEGER, uid INTEGER, account TEXT, storage INTEGER,
    jobs INTEGER, read_bytes INTEGER, written_bytes INTEGER, requests INTEGER, stream_ms INTEGER,
    metadata_requests INTEGER, metadata_ms INTEGER,
    PRIMARY KEY (length, began, uid, account, storage)) WITHOUT ROWID;
  -- For each run that may still report: when it last did, and its steps' totals then, as JSON.
  CREATE TABLE open_runs (run INTEGER PRIMARY KEY, heard REAL, steps TEXT);
  -- How far each of the other files has been read.
  CREATE TABLE sources (name TEXT PRIMARY KEY, identity TEXT, position INTEGER);
  PRAGMA user_version = 1;
)";

constexpr double kMilli = 1000;
/// A minute with less than both, such as one of a job that only writes its log, is kept in its
/// hour.
constexpr double kSlightStreamSeconds = 0.5;
constexpr double kSlightBytes = 10e6;

/// The `end_hour` of a run that has not ended.
constexpr double kLastHour = 1e9;

double in_ms(double seconds) { return std::round(seconds * kMilli); }

/// In the whole numbers of the record's columns.
Amounts as_stored(const Amounts& amounts) {
  return {std::round(amounts.read_bytes),        std::round(amounts.written_bytes),
          std::round(amounts.requests),          in_ms(amounts.stream_seconds),
          std::round(amounts.metadata_requests), in_ms(amounts.metadata_seconds)};
}

std::optional<double> last_heard(const std::map<StepTotals::Key, StepTotals>& steps) {
  std::optional<double> heard;
  for (const auto& [key, step] : steps)
    heard = std::max(heard.value_or(0), unix_seconds(step.heard));
  return heard;
}

std::optional<double> count_of(const std::optional<Seconds>& time) {
  return time ? std::optional(time->count()) : std::nullopt;
}

std::string encode_steps(const std::map<StepTotals::Key, StepTotals>& steps) {
  Json all = Json::array();
  for (const auto& [key, step] : steps) {
    Json by_storage = Json::object();
    for (const auto& [storage, amounts] : step.by_storage) {
      Json figures = Json::array();
      for (const auto amount : kAmounts) figures.push(amounts.*amount);
      by_storage.set(storage, figures);
    }
    all.push(Json::object({{"step", std::get<0>(key)},
                           {"node", std::get<1>(key)},
                           {"began", std::get<2>(key)},
                           {"wall", step.wall.count()},
                           {"cpu", step.cpu_seconds},
                           {"wait", step.wait_seconds},
                           {"ended", step.has_ended},
                           {"storage", by_storage}}));
  }
  return all.dump();
}

std::map<StepTotals::Key, StepTotals> decode_steps(std::string_view text) {
  std::map<StepTotals::Key, StepTotals> steps;
  for (const Json& json : Json::parse(text).items()) {
    StepTotals& step = steps[{json["step"].count<std::uint32_t>(), json["node"].text().value_or(""),
                              json["began"].count<std::int64_t>()}];
    step = {.wall = Seconds(json["wall"].number().value_or(0)),
            .cpu_seconds = json["cpu"].number().value_or(0),
            .wait_seconds = json["wait"].number().value_or(0),
            .has_ended = json["ended"].is_true()};
    for (const auto& [storage, list] : json["storage"].members()) {
      const std::vector<Json> figures = list.items();
      for (std::size_t i = 0; i < std::min(figures.size(), kAmounts.size()); ++i)
        step.by_storage[storage].*kAmounts.at(i) = figures[i].number().value_or(0);
    }
  }
  return steps;
}

}  // namespace

/// What one transaction adds to the table `sums`.
class JobRecord::Sums {
 public:
  struct Sum {
    int jobs = 0;
    Amounts stored;
  };

  /// The row whose period has the moment `time`.
  Sum& at(std::int64_t length, std::int64_t time, const Run& run, std::int64_t storage) {
    return sums_[{length, time / length * length, run.kind.uid, storage, run.account}];
  }

  void write(sql::Database& database) const {
    for (const auto& [key, sum] : sums_) {
      const auto& [length, began, uid, storage, account] = key;
      const Amounts& added = sum.stored;
      database.run(
          R"(
        INSERT INTO sums VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
          jobs = jobs + ?6, read_bytes = read_bytes + ?7, written_bytes = written_bytes + ?8,
          requests = requests + ?9, stream_ms = stream_ms + ?10,
          metadata_requests = metadata_requests + ?11, metadata_ms = metadata_ms + ?12)",
          {length, began, uid, account, storage, sum.jobs, added.read_bytes, added.written_bytes,
           added.requests, added.stream_seconds, added.metadata_requests, added.metadata_seconds});
    }
  }

 private:
  using Key = std::tuple<std::int64_t, std::int64_t, std::uint32_t, std::int64_t, std::string>;

  std::map<Key, Sum> sums_;
};

Amounts amounts_in(sql::Row& row) {
  return {row.number(),          row.number(), row.number(),
          row.number() / kMilli, row.number(), row.number() / kMilli};
}

std::string record_path(const std::string& state_dir) { return state_dir + "/record.db"; }

JobRecord::JobRecord(const std::string& path, sql::Database::Access access)
    : database_(path, access) {
  const double version = database_.number("PRAGMA user_version").value_or(0);
  if (version > kVersion)
    throw sql::Unusable("{} has version {}, but this release reads only up to {}", path, version,
                        kVersion);
  if (access == sql::Database::Access::kRead) return;
  // A crash loses no transaction, and a power cut only the latest. Neither damages the file.
  database_.script(
      "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "PRAGMA journal_size_limit = 1000000; PRAGMA wal_autocheckpoint = 250; PRAGMA temp_store = "
      "MEMORY");
  if (version == 0) database_.transaction([this] { database_.script(kTables); });
}

std::int64_t JobRecord::storage_id(const std::string& name) {
  std::optional<double> id = database_.number("SELECT id FROM storage WHERE name = ?", {name});
  if (!id) id = database_.number("INSERT INTO storage (name) VALUES (?) RETURNING id", {name});
  return std::llround(id.value());
}

void JobRecord::write_run(const RunRecord& record, std::int64_t jobs) {
  const Run& run = record.run;
  const std::initializer_list<sql::Value> names{run.kind.uid, run.kind.jobs.vo,
                                                run.kind.jobs.job_type, run.kind.jobs.name};
  std::optional<double> kind = database_.number(
      "SELECT id FROM classes WHERE uid = ? AND vo = ? AND job_type = ? AND name = ?", names);
  if (!kind)
    kind = database_.number("INSERT INTO classes VALUES (NULL, ?, ?, ?, ?) RETURNING id", names);
  database_.run(
      "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {record.id,
       run.job,
       run.array,
       run.task,
       kind,
       record.has_class,
       run.name,
       run.account,
       run.cpus,
       run.declared,
       unix_seconds(run.started),
       run.ended ? std::optional(unix_seconds(*run.ended)) : std::nullopt,
       run.has_failed,
       record.wall.count(),
       record.cpu_seconds,
       run.held.count(),
       run.lost.waited.count(),
       run.lost.paused.count(),
       run.given.count(),
       count_of(record.opening),
       record.teaches,
       jobs});
  const double end_hour = run.ended ? std::floor(unix_seconds(*run.ended) / kHour) : kLastHour;
  for (const RunRecord::Use& use : record.uses) {
    const Amounts total = as_stored(use.total);
    database_.run(
        "REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {record.id, storage_id(use.storage), total.read_bytes, total.written_bytes, total.requests,
         total.stream_seconds, total.metadata_requests, total.metadata_seconds,
         in_ms(use.opening_seconds), in_ms(use.slot_seconds), run.kind.uid, end_hour});
  }
}

RunRecord JobRecord::read_run(RunId id) {
  RunRecord record{.id = id};
  Run& run = record.run;
  database_.run(R"(
    SELECT job, array_job, task, uid, vo, job_type, classes.name, runs.name, account, cpus, declared,
      started, held, ended, failed, waited, paused, given, has_class, wall, cpu_seconds, opening, teaches
    FROM runs JOIN classes ON classes.id = class WHERE runs.id = ?)",
                {id}, [&](sql::Row row) {
                  run = {row.integer<std::uint32_t>(),
                         row.integer<std::uint32_t>(),
                         row.integer<std::uint32_t>(),
                         {row.integer<std::uint32_t>(), {row.text(), row.text(), row.text()}},
                         row.text(),
                         row.text(),
                         row.integer<std::uint32_t>(),
                         row.number_or_null(),
                         from_unix(row.number()),
                         Seconds(row.number())};
                  if (const std::optional<double> ended = row.number_or_null())
                    run.ended = from_unix(*ended);
                  run.has_failed = row.number() != 0;
                  run.lost = {.waited = Seconds(row.number()), .paused = Seconds(row.number())};
                  run.given = Seconds(row.number());
                  record.has_class = row.number() != 0;
                  record.wall = Seconds(row.number());
                  record.cpu_seconds = row.number();
                  if (const std::optional<double> opening = row.number_or_null())
                    record.opening = Seconds(*opening);
                  record.teaches = row.number() != 0;
                });
  database_.run(
      R"(
    SELECT name, read_bytes, written_bytes, requests, stream_ms, metadata_requests, metadata_ms,
      opening_ms, slot_ms
    FROM totals JOIN storage ON storage.id = storage WHERE run = ?)",
      {id}, [&](sql::Row row) {
        record.uses.push_back(
            {row.text(), amounts_in(row), row.number() / kMilli, row.number() / kMilli});
      });
  return record;
}

/// Call it before the run's totals are written, since they tell whether it has been counted.
void JobRecord::count_first_uses(const SavedRun& run, Sums& sums) {
  std::set<std::int64_t> used;
  for (const auto& [key, added] : run.minutes) used.insert(storage_id(key.second));
  const auto started = static_cast<std::int64_t>(unix_seconds(run.record.run.started));
  for (const std::int64_t storage : used) {
    if (database_.number("SELECT read_bytes + written_bytes + requests + stream_ms FROM totals "
                         "WHERE run = ? AND storage = ?",
                         {run.record.id, storage}) > 0)
      continue;
    for (const std::int64_t length : {kMinute, kHour})
      ++sums.at(length, started, run.record.run, storage).jobs;
  }
}

void JobRecord::write_minutes(const SavedRun& run, Sums& sums) {
  for (const auto& [key, added] : run.minutes) {
    const std::int64_t began = key.first * kMinute;
    const std::int64_t storage = storage_id(key.second);
    const bool is_slight = added.stream_seconds < kSlightStreamSeconds &&
                           added.read_bytes + added.written_bytes < kSlightBytes;
    const std::int64_t length = is_slight ? kHour : kMinute;
    const Amounts stored = as_stored(added);
    database_.run(R"(
      INSERT INTO periods VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        read_bytes = read_bytes + ?5, written_bytes = written_bytes + ?6, requests = requests + ?7,
        stream_ms = stream_ms + ?8, metadata_requests = metadata_requests + ?9,
        metadata_ms = metadata_ms + ?10)",
                  {length, began / length * length, run.record.id, storage, stored.read_bytes,
                   stored.written_bytes, stored.requests, stored.stream_seconds,
                   stored.metadata_requests, stored.metadata_seconds});
    sums.at(kHour, began, run.record.run, storage).stored.add(stored);
    if (!is_slight) sums.at(kMinute, began, run.record.run, storage).stored.add(stored);
  }
}

void JobRecord::write(const std::vector<SavedRun>& runs, const RunsPosition& position) {
  database_.transaction([&] {
    Sums sums;
    for (const SavedRun& run : runs) {
      count_first_uses(run, sums);
      write_run(run.record);
      write_minutes(run, sums);
      if (run.steps) {
        database_.run("REPLACE INTO open_runs VALUES (?, ?, ?)",
                      {run.record.id, last_heard(*run.steps), encode_steps(*run.steps)});
      } else {
        database_.run("DELETE FROM open_runs WHERE run = ?", {run.record.id});
      }
    }
    sums.write(database_);
    database_.run("REPLACE INTO sources VALUES ('runs', ?, ?)", {position.file, position.offset});
  });
}

std::vector<RunRecord> JobRecord::teachers() {
  std::vector<RunRecord> found;
  database_.run(R"(
    SELECT runs.id FROM classes CROSS JOIN runs ON runs.id IN
      (SELECT id FROM runs WHERE class = classes.id AND teaches = 1 ORDER BY id DESC LIMIT ?))",
                {kJobsPerClass}, [&](sql::Row row) { found.push_back(read_run(row.integer())); });
  return found;
}

JobRecord::Resumption JobRecord::resume() {
  Resumption found;
  found.teachers = teachers();
  found.last_id =
      std::llround(database_.number("SELECT max(id) FROM runs WHERE id > 0").value_or(0));
  database_.run("SELECT identity, position FROM sources WHERE name = 'runs'", {},
                [&](sql::Row row) {
                  found.position = {row.text(), row.integer()};
                });
  database_.run("SELECT run, steps FROM open_runs JOIN runs ON id = run ORDER BY run", {},
                [&](sql::Row row) {
                  found.open.push_back({read_run(row.integer()), decode_steps(row.text())});
                });
  return found;
}

}  // namespace iogate
