#include "tools/audit/audit.hpp"

#include <pwd.h>

#include <algorithm>
#include <set>

#include "common/util/text.hpp"
#include "monitor/usage/learned.hpp"

namespace iogate {
namespace {

/// The histories of several users or classes, taken together.
struct Group {
  History history;
  std::set<std::uint32_t> users;

  void add(std::uint32_t uid, const History& other) {
    users.insert(uid);
    history.jobs.insert(history.jobs.end(), other.jobs.begin(), other.jobs.end());
    history.total_jobs += other.total_jobs;
    history.total_bytes += other.total_bytes;
    history.total_cpu_seconds += other.total_cpu_seconds;
  }
};

History part_since(const History& whole, WallTime since) {
  History part;
  for (const MeasuredJob& job : whole.jobs) {
    if (job.reported < since) continue;
    part.jobs.push_back(job);
    ++part.total_jobs;
    part.total_bytes += job.used.io_bytes.value;
    part.total_cpu_seconds += job.used.cpu_seconds.value;
  }
  return part;
}

std::string user_name(std::uint32_t uid) {
  const passwd* entry = getpwuid(uid);
  return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json names_of(const JobClass& jobs) {
  return Json::object(
      {{"vo", or_null(jobs.vo)}, {"job_type", or_null(jobs.job_type)}, {"name", jobs.name}});
}

Json names_of(const UserClass& key) {
  Json row = names_of(key.jobs);
  row.set("user", user_name(key.uid));
  return row;
}

Json with_figures(Json row, const History& history, const Config& config) {
  const Estimate found = estimate(history.jobs, config);
  Measurement sum;
  for (const MeasuredJob& job : history.jobs) sum.add(job.used);
  row.set("jobs", history.total_jobs);
  row.set("io_bytes", history.total_bytes);
  row.set("cpu_seconds", history.total_cpu_seconds);
  row.set("paused_seconds", sum.paused.count());
  row.set("weighed_jobs", found.jobs);
  row.set("declared", found.declared);
  row.set("measured", found.measured);
  row.set("tags", name_of(found.tags));
  row.set("evidence", to_json(sum)["evidence"]);
  return row;
}

/// The entries of a map, those with the most bytes first.
template <typename Key>
std::vector<const std::pair<const Key, Group>*> by_bytes(const std::map<Key, Group>& groups) {
  std::vector<const std::pair<const Key, Group>*> entries;
  for (const auto& entry : groups) entries.push_back(&entry);
  std::stable_sort(entries.begin(), entries.end(), [](const auto* a, const auto* b) {
    return a->second.history.total_bytes > b->second.history.total_bytes;
  });
  return entries;
}

Json job_rows(const std::map<UserClass, Group>& consumers, const Config& config) {
  std::multimap<std::uint32_t, Json> rows;
  for (const auto& [key, group] : consumers) {
    const auto names = names_of(key).members();
    for (const MeasuredJob& job : group.history.jobs) {
      Json row = to_json(job);
      for (const auto& [name, value] : names) row.set(name, value);
      row.set("paused_seconds", job.used.paused.count());
      row.set("streams", mean_streams(job.used));
      row.set("measured", measured_weight(job, config));
      rows.emplace(job.id, row);
    }
  }
  Json list = Json::array();
  for (const auto& [id, row] : rows) list.push(row);
  return list;
}

}  // namespace

Json audit(const UsageStore& store, const Config& config, const AuditScope& scope) {
  std::map<std::string, Group> vos;
  std::map<JobClass, Group> classes;
  std::map<UserClass, Group> consumers;
  for (const auto& [key, whole] : store.classes()) {
    if (!iequals(scope.vo.value_or(key.jobs.vo), key.jobs.vo) ||
        scope.uid.value_or(key.uid) != key.uid)
      continue;
    const History history = scope.since ? part_since(whole, *scope.since) : whole;
    if (history.jobs.empty()) continue;
    vos[key.jobs.vo].add(key.uid, history);
    classes[key.jobs].add(key.uid, history);
    consumers[key].add(key.uid, history);
  }
  Json report = Json::object(
      {{"vos", Json::array()}, {"classes", Json::array()}, {"top_consumers", Json::array()}});
  const auto add_group = [&](std::string_view list, Json row, const Group& group) {
    row.set("users", group.users.size());
    report[list].push(with_figures(row, group.history, config));
  };
  for (const auto* vo : by_bytes(vos)) {
    add_group("vos", Json::object({{"vo", or_null(vo->first)}}), vo->second);
  }
  for (const auto* jobs : by_bytes(classes))
    add_group("classes", names_of(jobs->first), jobs->second);

  const LearnedWeights learned(store, config);
  auto top = by_bytes(consumers);
  top.resize(std::min(top.size(), scope.top));
  for (const auto* consumer : top) {
    Json row = with_figures(names_of(consumer->first), consumer->second.history, config);
    row.set("learned", learned.weight(consumer->first));
    report["top_consumers"].push(row);
  }
  if (scope.jobs) report.set("jobs", job_rows(consumers, config));
  return report;
}

}  // namespace iogate
