#include "monitor/record/use_query.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "monitor/record/heaviest_runs.hpp"
#include "monitor/record/use_reader.hpp"

namespace iogate {
namespace {

using use_reading::kHour;
using use_reading::kMinute;
using use_reading::kMostFound;
using use_reading::kNever;
using use_reading::Reader;
using use_reading::RunFacts;
using use_reading::RunsUse;
using use_reading::Span;

RunsUse use_of_every_run(Reader& reader) {
  RunsUse use;
  for (const double length : {kMinute, kHour})
    reader.add_periods(length, reader.span.widened(length), use);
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

}  // namespace iogate
