#include "monitor/usage/store.hpp"

#include <algorithm>

#include "common/config/learn_config.hpp"
#include "common/util/error.hpp"
#include "monitor/usage/family.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
/// How classes are named. It is apart from the version so that older releases can open the file.
constexpr int kNaming = 2;

void merge(MeasuredJob& job, const MeasuredJob& step) {
  job.used.add(step.used);
  job.reported = std::max(job.reported, step.reported);
}

void count(History& history, const Measurement& used) {
  history.total_bytes += used.io_bytes.value;
  history.total_cpu_seconds += used.cpu_seconds.value;
}

/// Keeps the latest jobs of both, and the totals of all.
void merge(History& history, const History& other) {
  history.jobs.insert(history.jobs.end(), other.jobs.begin(), other.jobs.end());
  if (history.jobs.size() > other.jobs.size()) {
    std::ranges::stable_sort(history.jobs, {}, &MeasuredJob::reported);
  }
  if (history.jobs.size() > kJobsPerClass) {
    history.jobs.erase(history.jobs.begin(), history.jobs.end() - kJobsPerClass);
  }
  history.total_jobs += other.total_jobs;
  history.total_bytes += other.total_bytes;
  history.total_cpu_seconds += other.total_cpu_seconds;
  history.inherited_until = std::max(history.inherited_until, other.inherited_until);
}

MeasuredJob job_from(const Json& json) {
  const std::optional<double> declared = json["declared"].number();
  if (declared && (*declared < 0 || *declared > 1)) throw Error("a weight is not from 0 to 1");
  return {json["job"].count<std::uint32_t>(),
          from_unix(json["started"].number().value_or(0)),
          from_unix(json["reported"].number().value_or(0)),
          std::max(json["cpus"].count<std::uint32_t>(), 1U),
          declared,
          measurement_from(json)};
}

History history_from(const Json& json) {
  History history{{},
                  json["total_jobs"].count<std::uint64_t>(),
                  json["total_io_bytes"].number().value_or(0),
                  json["total_cpu_seconds"].number().value_or(0)};
  for (const Json& job : json["jobs"].items()) history.jobs.push_back(job_from(job));
  if (history.jobs.empty() || history.jobs.size() > kJobsPerClass) {
    throw Error("a class has {} jobs", history.jobs.size());
  }
  if (const auto until = json["inherited_until"].number())
    history.inherited_until = from_unix(*until);
  return history;
}

}  // namespace

Json to_json(const MeasuredJob& job) {
  Json json = to_json(job.used);
  json.set("job", job.id);
  json.set("started", unix_seconds(job.started));
  json.set("reported", unix_seconds(job.reported));
  json.set("cpus", job.cpus);
  json.set("declared", job.declared);
  return json;
}

void UsageStore::add(const UserClass& key, MeasuredJob step, bool whole) {
  if (const auto known = classes_.find(key); known != classes_.end()) {
    for (MeasuredJob& job : known->second.jobs) {
      if (job.id != step.id || job.started != step.started) continue;
      count(known->second, step.used);
      return merge(job, step);
    }
  }
  if (!whole) return keep_aside(step);
  if (const auto earlier = unfinished_.extract({step.started, step.id})) {
    merge(step, earlier.mapped());
  }
  if (!classes_.contains(key)) fold_family(key);
  if (classes_.size() >= kMaxClasses && !classes_.contains(key)) make_room(key.uid);
  History& history = classes_[key];
  if (history.jobs.size() == kJobsPerClass) history.jobs.erase(history.jobs.begin());
  history.jobs.push_back(step);
  ++history.total_jobs;
  count(history, step.used);
}

void UsageStore::keep_aside(const MeasuredJob& step) {
  const auto [found, is_new] = unfinished_.try_emplace({step.started, step.id}, step);
  if (!is_new) merge(found->second, step);
  if (unfinished_.size() > kMaxUnfinished) unfinished_.erase(unfinished_.begin());
}

void UsageStore::make_room(std::uint32_t newcomer) {
  std::map<std::uint32_t, int> held{{newcomer, 1}};
  for (const auto& [key, history] : classes_) ++held[key.uid];
  const auto rank = [&](const auto& entry) {
    return std::pair(-held[entry.first.uid], entry.second.jobs.back().reported);
  };
  classes_.erase(std::min_element(classes_.begin(), classes_.end(),
                                  [&](const auto& a, const auto& b) { return rank(a) < rank(b); }));
}

void UsageStore::fold_family(const UserClass& newcomer) {
  UserClass family = newcomer;
  family.jobs.name.clear();
  std::vector<decltype(classes_)::iterator> one_offs;
  for (auto at = classes_.lower_bound(family); at != classes_.end(); ++at) {
    const auto& [uid, jobs] = at->first;
    if (uid != family.uid || jobs.vo != family.jobs.vo || jobs.job_type != family.jobs.job_type)
      break;
    if (is_one_off(jobs, at->second)) one_offs.push_back(at);
  }
  for (const std::string& name : families_of(newcomer.jobs.name)) {
    auto members = one_offs;
    std::erase_if(members, [&](auto at) { return !is_in_family(at->first.jobs.name, name); });
    if (members.size() < kMaxOneOffs) continue;
    const auto oldest =
        std::ranges::min(members, {}, [](auto at) { return at->second.jobs.back().reported; });
    family.jobs.name = name;
    merge(classes_[family], oldest->second);
    classes_.erase(oldest);
    return;
  }
}

bool UsageStore::forget_before(WallTime time) {
  const auto is_old = [time](const MeasuredJob& job) { return job.reported < time; };
  std::size_t forgotten =
      std::erase_if(unfinished_, [&](const auto& entry) { return is_old(entry.second); });
  for (auto& [key, history] : classes_) forgotten += std::erase_if(history.jobs, is_old);
  std::erase_if(classes_, [](const auto& entry) { return entry.second.jobs.empty(); });
  return forgotten > 0;
}

std::string UsageStore::encode() const {
  Json classes = Json::array();
  for (const auto& [key, history] : classes_) {
    Json jobs = Json::array();
    for (const MeasuredJob& job : history.jobs) jobs.push(to_json(job));
    Json entry = Json::object({{"uid", key.uid},
                               {"vo", key.jobs.vo},
                               {"job_type", key.jobs.job_type},
                               {"name", key.jobs.name},
                               {"total_jobs", history.total_jobs},
                               {"total_io_bytes", history.total_bytes},
                               {"total_cpu_seconds", history.total_cpu_seconds},
                               {"jobs", jobs}});
    if (history.inherited_until)
      entry.set("inherited_until", unix_seconds(*history.inherited_until));
    classes.push(entry);
  }
  Json unfinished = Json::array();
  for (const auto& [run, job] : unfinished_) unfinished.push(to_json(job));
  return Json::object({{"version", kVersion},
                       {"naming", kNaming},
                       {"classes", classes},
                       {"unfinished", unfinished}})
      .dump();
}

UsageStore UsageStore::decode(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  const std::vector<Json> classes = document["classes"].items();
  if (!document["classes"].is_array()) throw Error("there is no list of classes");
  if (classes.size() > kMaxClasses) throw Error("there are more than {} classes", kMaxClasses);
  UsageStore store;
  for (const Json& entry : classes) {
    const auto part = [&](std::string_view key) { return entry[key].text().value_or(""); };
    UserClass key{entry["uid"].count<std::uint32_t>(),
                  {part("vo"), part("job_type"), part("name")}};
    History history = history_from(entry);
    if (document["naming"].count<int>() < kNaming) {
      key.jobs.name = inherited_name(key.jobs.name);
      history.inherited_until = std::ranges::max(history.jobs, {}, &MeasuredJob::reported).reported;
    }
    merge(store.classes_[key], history);
  }
  for (const Json& job : document["unfinished"].items()) store.keep_aside(job_from(job));
  return store;
}

}  // namespace iogate
