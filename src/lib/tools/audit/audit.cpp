#include "tools/audit/audit.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/util/quantile.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "monitor/costs/estimator.hpp"
#include "monitor/costs/tag_verdict.hpp"
#include "monitor/record/receipt_query.hpp"

namespace iogate {
namespace {

/// The ended runs of some users and classes.
struct Group {
  double jobs = 0;
  double cpu_seconds = 0;
  double paused_seconds = 0;
  Amounts used;
  std::set<std::uint32_t> users;
  /// The latest few of each user and class.
  std::vector<RunRecord> latest;

  void add(const Group& other) {
    jobs += other.jobs;
    cpu_seconds += other.cpu_seconds;
    paused_seconds += other.paused_seconds;
    used.add(other.used);
    users.insert(other.users.begin(), other.users.end());
    latest.insert(latest.end(), other.latest.begin(), other.latest.end());
  }
};

Amounts total_of(const RunRecord& record) {
  Amounts sum;
  for (const RunRecord::Use& use : record.uses) sum.add(use.total);
  return sum;
}

double mean_streams(const RunRecord& record) {
  return total_of(record).stream_seconds / record.life().count();
}
double measured_weight(const RunRecord& record) {
  return std::min(mean_streams(record) / record.run.cpus, 1.0);
}

bool is_in_scope(const UserClass& kind, const AuditScope& scope) {
  return iequals(scope.vo.value_or(kind.jobs.vo), kind.jobs.vo) &&
         scope.uid.value_or(kind.uid) == kind.uid && kind.uid != kEveryUser;
}

double since_of(const AuditScope& scope) { return scope.since ? unix_seconds(*scope.since) : 0; }

/// Only runs that were measured count, and the sums that stand for unlisted ones.
std::map<UserClass, Group> read_consumers(JobRecord& record, const AuditScope& scope) {
  std::map<UserClass, Group> consumers;
  sql::Database& database = record.database();
  database.run("SELECT id, uid, vo, job_type, name FROM classes", {}, [&](sql::Row named) {
    const std::int64_t id = named.integer();
    const UserClass kind{named.integer<std::uint32_t>(),
                         {named.text(), named.text(), named.text()}};
    if (!is_in_scope(kind, scope)) return;
    const std::initializer_list<sql::Value> wanted{id, since_of(scope), kJobsPerClass};
    Group group;
    group.users = {kind.uid};
    database.run(R"(
      SELECT total(jobs), total(cpu_seconds), total(paused) FROM runs INDEXED BY runs_by_class
      WHERE class = ? AND ended >= ? AND (wall > 0 OR job = 0) LIMIT ?)",
                 wanted, [&](sql::Row row) {
                   group.jobs = row.number();
                   group.cpu_seconds = row.number();
                   group.paused_seconds = row.number();
                 });
    if (group.jobs == 0) return;
    database.run(R"(
      SELECT total(read_bytes), total(written_bytes), total(requests), total(stream_ms) / 1000,
        total(metadata_requests), total(metadata_ms) / 1000
      FROM runs INDEXED BY runs_by_class JOIN totals ON run = id WHERE class = ? AND ended >= ? LIMIT ?)",
                 wanted, [&](sql::Row row) {
                   for (const auto amount : kAmounts) group.used.*amount = row.number();
                 });
    database.run(R"(
      SELECT id FROM runs INDEXED BY runs_by_class WHERE class = ? AND ended >= ? AND wall > 0
      ORDER BY id DESC LIMIT ?)",
                 wanted,
                 [&](sql::Row row) { group.latest.push_back(record.read_run(row.integer())); });
    consumers.emplace(kind, std::move(group));
  });
  return consumers;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json names_of(const JobClass& jobs) {
  return Json::object(
      {{"vo", or_null(jobs.vo)}, {"job_type", or_null(jobs.job_type)}, {"name", jobs.name}});
}

Json names_of(const UserClass& kind, UserNames& users) {
  Json row = names_of(kind.jobs);
  row.set("user", users.of(kind.uid));
  return row;
}

Json median_or_null(const std::vector<double>& values) {
  return values.empty() ? Json() : Json(quantile(values, 0.5));
}

Json with_figures(Json row, const Group& group, const Config& config) {
  std::vector<double> measured;
  std::vector<double> declared;
  std::vector<double> errors;
  for (const RunRecord& run : group.latest) {
    if (!run.teaches && run.wall < config.learn.min_time) continue;
    measured.push_back(measured_weight(run));
    if (!run.run.declared) continue;
    declared.push_back(*run.run.declared);
    errors.push_back(measured.back() - declared.back());
  }
  row.set("jobs", std::llround(group.jobs));
  row.set("cpu_seconds", group.cpu_seconds);
  row.set("paused_seconds", group.paused_seconds);
  row.set("weighed_jobs", measured.size());
  row.set("declared", median_or_null(declared));
  row.set("measured", median_or_null(measured));
  row.set("tags", name_of(judge_tags(errors, config.learn.min_jobs)));
  return with_amounts(row, group.used);
}

template <typename Key>
std::vector<const std::pair<const Key, Group>*> heaviest_first(const std::map<Key, Group>& groups) {
  std::vector<const std::pair<const Key, Group>*> entries;
  for (const auto& entry : groups) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(), [](const auto* entry) {
    const Amounts& used = entry->second.used;
    return std::pair(used.stream_seconds, used.read_bytes + used.written_bytes);
  });
  return entries;
}

Json job_row(const RunRecord& record, UserNames& users) {
  const Run& run = record.run;
  Json row = with_amounts(names_of(run.kind, users), total_of(record));
  Json usage = Json::array();
  for (const RunRecord::Use& use : record.uses) usage.push(usage_json(use.storage, use.total));
  const Json figures = Json::object({{"job", run.job},
                                     {"started", unix_seconds(run.started)},
                                     {"ended", unix_seconds(run.ended.value_or(run.started))},
                                     {"failed", run.has_failed},
                                     {"cpus", run.cpus},
                                     {"declared", run.declared},
                                     {"measured", measured_weight(record)},
                                     {"streams", mean_streams(record)},
                                     {"wall_seconds", record.wall.count()},
                                     {"cpu_seconds", record.cpu_seconds},
                                     {"held_seconds", run.held.count()},
                                     {"waited_seconds", run.lost.waited.count()},
                                     {"paused_seconds", run.lost.paused.count()},
                                     {"usage", usage}});
  for (const auto& [name, value] : figures.members()) row.set(name, value);
  return row;
}

void list_jobs(JobRecord& record, const AuditScope& scope, UserNames& users, Json& report) {
  std::multimap<std::uint32_t, Json> rows;
  std::int64_t left_out = 0;
  constexpr const char* kOfAll = R"(
    SELECT runs.id, uid, vo FROM runs JOIN classes ON classes.id = class
    WHERE ended >= ? AND wall > 0 AND ? IS NULL ORDER BY ended DESC)";
  constexpr const char* kOfOneUser = R"(
    SELECT runs.id, uid, vo FROM classes CROSS JOIN runs INDEXED BY runs_by_class ON classes.id = class
    WHERE ended >= ? AND wall > 0 AND uid = ? ORDER BY ended DESC)";
  record.database().run(
      scope.uid ? kOfOneUser : kOfAll, {since_of(scope), scope.uid}, [&](sql::Row row) {
        const RunId id = row.integer();
        if (!is_in_scope({row.integer<std::uint32_t>(), {row.text(), "", ""}}, scope)) return;
        if (rows.size() == scope.most_jobs) {
          ++left_out;
          return;
        }
        const RunRecord run = record.read_run(id);
        rows.emplace_hint(rows.lower_bound(run.run.job), run.run.job, job_row(run, users));
      });
  report.set("jobs", Json::array());
  for (const auto& [id, row] : rows) report["jobs"].push(row);
  report.set("jobs_left_out", left_out);
}

/// Those that last, as the monitor works them out when it starts.
std::shared_ptr<const Costs> lasting_costs(JobRecord& record, const Config& config) {
  CostEstimator estimator;
  for (const RunRecord& teacher : record.teachers()) estimator.observe(teacher, config, wall_now());
  return estimator.costs(config, wall_now());
}

Json read_audit(JobRecord& record, const Config& config, const AuditScope& scope) {
  const std::map<UserClass, Group> consumers = read_consumers(record, scope);
  std::map<std::string, Group> vos;
  std::map<JobClass, Group> classes;
  for (const auto& [kind, group] : consumers) {
    vos[kind.jobs.vo].add(group);
    classes[kind.jobs].add(group);
  }

  Json report = Json::object(
      {{"vos", Json::array()}, {"classes", Json::array()}, {"top_consumers", Json::array()}});
  const auto add_group = [&](std::string_view list, Json row, const Group& group) {
    row.set("users", group.users.size());
    report[list].push(with_figures(row, group, config));
  };
  for (const auto* vo : heaviest_first(vos))
    add_group("vos", Json::object({{"vo", or_null(vo->first)}}), vo->second);
  for (const auto* jobs : heaviest_first(classes))
    add_group("classes", names_of(jobs->first), jobs->second);

  UserNames users;
  const std::shared_ptr<const Costs> costs = lasting_costs(record, config);
  auto top = heaviest_first(consumers);
  top.resize(std::min(top.size(), scope.top));
  for (const auto* consumer : top) {
    Json row = with_figures(names_of(consumer->first, users), consumer->second, config);
    const Cost* cost = config.learn.mode != Learn::kNo ? costs->find(0, consumer->first) : nullptr;
    row.set("learned", cost != nullptr && !cost->is_provisional ? Json(cost->streams()) : Json());
    report["top_consumers"].push(row);
  }
  if (scope.jobs) list_jobs(record, scope, users, report);
  return report;
}

}  // namespace

Json audit(JobRecord& record, const Config& config, const AuditScope& scope) {
  Json report;
  record.database().transaction([&] { report = read_audit(record, config, scope); });
  return report;
}

}  // namespace iogate
