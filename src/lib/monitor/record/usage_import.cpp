#include "monitor/record/usage_import.hpp"

#include <algorithm>

#include "common/state/costs.hpp"
#include "common/util/file.hpp"
#include "common/util/hash.hpp"
#include "common/util/json.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
/// Imported runs have ids from here up to 0, so they come before all others and can be found again.
constexpr RunId kFirstId = -10'000'000;

double amount(const Json& json, std::string_view key) {
  constexpr double kMost = 1e24;
  const double value = json[key].number().value_or(0);
  if (value < 0 || value > kMost) throw Error("a measured job has no valid {}", key);
  return value;
}

double share(double part, double whole) { return whole > 0 ? std::min(part / whole, 1.0) : 0; }

/// The first release counted no streams. Its weight was the share of a job's time that went to IO,
/// but no more than the job's traffic would be given as an ioIntensity tag.
double stream_seconds_by_bytes(const Json& job, double cpus, const Config& config) {
  constexpr double kKilo = 1000;
  const double wall = amount(job, "wall_seconds");
  const double bytes = amount(job, "io_bytes");
  const double transfer = bytes / config.learn.stream_rate;
  const double io_share = std::max(share(amount(job, "io_wait_seconds"), wall),
                                   share(transfer, transfer + amount(job, "cpu_seconds")));
  return std::min(io_share, share(bytes, config.intensity_scale * kKilo * cpus * wall)) * cpus *
         wall;
}

RunRecord run_from(const Json& job, const Config& config) {
  RunRecord record{.wall = Seconds(amount(job, "wall_seconds")),
                   .cpu_seconds = amount(job, "cpu_seconds")};
  record.run = {.job = job["job"].count<std::uint32_t>(),
                .cpus = std::max(job["cpus"].count<std::uint32_t>(), 1U),
                .declared = job["declared"].number(),
                .started = from_unix(amount(job, "started")),
                .ended = from_unix(amount(job, "reported")),
                .lost = {.paused = Seconds(amount(job, "paused_seconds"))}};
  const double stream_seconds = job["stream_seconds"].is_null()
                                    ? stream_seconds_by_bytes(job, record.run.cpus, config)
                                    : amount(job, "stream_seconds");
  record.uses = {{"", {.read_bytes = amount(job, "io_bytes"), .stream_seconds = stream_seconds}}};
  return record;
}

/// A class lists its latest jobs, and has only totals of the earlier ones.
void import_class(const Json& entry, const Config& config, JobRecord& record, RunId& id) {
  const auto text = [&](std::string_view key) { return entry[key].text().value_or(""); };
  const UserClass kind{entry["uid"].count<std::uint32_t>(),
                       {text("vo"), text("job_type"), current_class_name(text("name"))}};
  const std::vector<Json> jobs = entry["jobs"].items();
  if (jobs.empty()) throw Error("a class has no jobs");

  RunRecord earlier{
      .id = ++id, .has_class = true, .cpu_seconds = amount(entry, "total_cpu_seconds")};
  earlier.run = {.kind = kind, .ended = from_unix(amount(jobs.front(), "reported"))};
  Amounts listed;
  for (const Json& job : jobs) {
    RunRecord run = run_from(job, config);
    run.id = ++id;
    run.run.kind = kind;
    run.run.name = text("name");
    run.has_class = true;
    run.teaches = run.wall >= config.learn.min_time;
    record.write_run(run);
    listed.add(run.uses.front().total);
    earlier.cpu_seconds = std::max(earlier.cpu_seconds - run.cpu_seconds, 0.0);
  }
  const auto count = entry["total_jobs"].count<std::int64_t>() - std::ssize(jobs);
  if (count <= 0) return;
  // Their streams were not added up, so they are taken to be like those of the listed jobs.
  earlier.uses = {
      {"",
       {.read_bytes = std::max(amount(entry, "total_io_bytes") - listed.read_bytes, 0.0),
        .stream_seconds = listed.stream_seconds * static_cast<double>(count) /
                          static_cast<double>(jobs.size())}}};
  record.write_run(earlier, count);
}

}  // namespace

std::string usage_path(const std::string& state_dir) { return state_dir + "/usage.json"; }

void import_usage(std::string_view text, const Config& config, JobRecord& record) {
  sql::Database& database = record.database();
  const std::string identity = std::to_string(stable_hash(text));
  if (database.number("SELECT 1 FROM sources WHERE name = 'usage' AND identity = ?", {identity}))
    return;
  const Json document = parse_versioned(text, 1);
  if (!document["classes"].is_array()) throw Error("there is no list of classes");
  database.transaction([&] {
    // A slurmctld that was upgraded after the monitor has added to the file since.
    database.script("DELETE FROM runs WHERE id < 0; DELETE FROM totals WHERE run < 0");
    RunId id = kFirstId;
    for (const Json& entry : document["classes"].items()) import_class(entry, config, record, id);
    // These are steps of jobs that were still running. The file does not say whose.
    for (const Json& job : document["unfinished"].items()) {
      RunRecord steps = run_from(job, config);
      steps.id = ++id;
      steps.run.kind.uid = kEveryUser;
      record.write_run(steps);
    }
    database.run("REPLACE INTO sources VALUES ('usage', ?, 0)", {identity});
  });
}

void import_usage(const Config& config, JobRecord& record) {
  const std::string path = usage_path(config.state_dir);
  if (!stamp_of(path).value_or(FileStamp{}).is_regular) return;
  const std::string text = read_file(path, kMaxBytes);
  const std::string problem = failure_of([&] { import_usage(text, config, record); });
  if (!problem.empty()) throw Error("{}: {}", path, problem);
}

}  // namespace iogate
