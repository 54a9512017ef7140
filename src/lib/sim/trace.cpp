#include "sim/trace.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "sim/trace_records.hpp"
#include "sim/workload.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/process.hpp"
#include "util/text.hpp"

namespace iogate::sim {
namespace {

constexpr std::size_t kMostBytes = std::size_t{512} << 20;
constexpr Seconds kLongestJob = std::chrono::days(366);
constexpr Seconds kLongestTrace = std::chrono::years(20);
constexpr double kWidestJob = 1e8;
/// Later VOs are reported together.
constexpr std::size_t kMostVos = 200;
/// How long a job whose tag names files is taken to read the first of them.
constexpr Seconds kFileRead{5};

class Builder {
 public:
  explicit Builder(const TraceOptions& options) : options_(options) { trace_.workload.vos.clear(); }

  void add(const TraceRecord& record) {
    if (options_.partition && !iequals(*options_.partition, record.partition)) return;
    if (record.runtime <= Seconds(0) || record.cpus < 1) {
      ++trace_.skipped;
      return;
    }
    if (record.runtime > kLongestJob) throw Error("a job ran for more than a year");
    if (record.cpus > kWidestJob) throw Error("a job has more than {:.0f} CPUs", kWidestJob);
    const int cpus = static_cast<int>(std::lround(record.cpus));
    const Tag tag = tag_of(record);
    const double weight = weigh(record, tag);
    Activity activity = activity_of(record.runtime, cpus, weight);
    if (!tag.files.empty() || !tag.file_keys.empty()) {
      const FileKey key = tag.files.empty() ? tag.file_keys[0].key : file_key(tag.files[0].text());
      activity.file = static_cast<std::uint32_t>(key) | 1U;
      activity.file_read = std::min(kFileRead, record.runtime);
    }
    const auto user = static_cast<std::uint32_t>(stable_hash(record.user));
    trace_.workload.jobs.push_back({record.submit, cpus, weight, activity, user, vo_of(record.vo)});
    trace_.widest_job = std::max(trace_.widest_job, cpus);
    changes_.emplace_back(record.submit + record.wait, cpus);
    changes_.emplace_back(record.submit + record.wait + record.runtime, -cpus);
  }

  Trace finish(const std::string& name) && {
    std::vector<Job>& jobs = trace_.workload.jobs;
    if (jobs.empty()) {
      throw Error("{} has no job that ran{}", name,
                  options_.partition ? " in partition " + printable(*options_.partition) : "");
    }
    std::stable_sort(jobs.begin(), jobs.end(),
                     [](const Job& left, const Job& right) { return left.submit < right.submit; });
    const Seconds first = jobs.front().submit;
    if (jobs.back().submit - first > kLongestTrace) throw Error("{} spans over 20 years", name);
    for (Job& job : jobs) job.submit -= first;
    std::sort(changes_.begin(), changes_.end());
    double busy = 0;
    for (const auto& [time, cores] : changes_) {
      busy += cores;
      trace_.peak_cores = std::max(trace_.peak_cores, static_cast<int>(std::min(busy, kWidestJob)));
    }
    return std::move(trace_);
  }

 private:
  /// Such a job ran, so at its site a wrong tag counted as none.
  static Tag tag_of(const TraceRecord& record) {
    try {
      return record.comment.empty() ? Tag{} : read_tag(record.comment);
    } catch (const Error&) {
      return {};
    }
  }

  double weigh(const TraceRecord& record, const Tag& tag) {
    if (const std::optional<double> weight = declared_weight(tag, options_.intensity_scale)) {
      ++trace_.tagged;
      return *weight;
    }
    if (record.bytes) {
      ++trace_.measured;
      const double intensity = *record.bytes / 1000 / record.runtime.count() / record.cpus;
      return std::clamp(intensity / options_.intensity_scale, 0.0, 1.0);
    }
    ++trace_.assumed;
    const bool known = !record.user.empty() && record.user != "-1";
    Random random(mix(options_.seed, known ? stable_hash(record.user) : trace_.assumed));
    return random.chance(options_.io_users) ? options_.io_weight : 0;
  }

  std::uint32_t vo_of(std::string_view name) {
    std::vector<std::string>& vos = trace_.workload.vos;
    if (name.empty() || (vos.size() >= kMostVos && !vos_.contains(name))) name = "other";
    const auto [entry, fresh] = vos_.try_emplace(name, vos.size());
    if (fresh) vos.emplace_back(name);
    return entry->second;
  }

  const TraceOptions& options_;
  Trace trace_;
  std::unordered_map<std::string_view, std::uint32_t> vos_;
  /// Cores taken and freed, as recorded.
  std::vector<std::pair<Seconds, int>> changes_;
};

}  // namespace

std::optional<std::string_view> Lines::next() {
  while (!rest_.empty()) {
    const auto* end =
        std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view line(rest_.begin(), end);
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
    ++number_;
    if (!trim(line).empty()) return line;
  }
  return std::nullopt;
}

Trace read_trace(std::string_view text, const std::string& name, const TraceOptions& options) {
  Builder builder(options);
  Lines lines(without_bom(text));
  for (Lines ahead = lines; const std::optional<std::string_view> line = ahead.next();
       lines = ahead) {
    const bool swf = is_swf_record(*line);
    if (!swf && (line->starts_with(';') || !is_sacct_header(*line))) continue;
    try {
      (swf ? read_swf : read_sacct)(lines, [&](const TraceRecord& record) { builder.add(record); });
    } catch (const Error& error) {
      throw Error("{}:{}: {}", name, lines.number(), error.what());
    }
    return std::move(builder).finish(name);
  }
  throw Error(
      "{} is neither in the Standard Workload Format nor the output of sacct --parsable2 with its "
      "header, as UTF-8 text",
      name);
}

Trace load_trace(const std::string& path, const TraceOptions& options) {
  std::string text = read_file(path, kMostBytes);
  if (text.starts_with("\x1f\x8b")) {
    ProcessResult gzip =
        run_process({"gzip", "-dc"}, {.input = std::move(text), .output_limit = kMostBytes});
    if (gzip.status != 0) throw Error("cannot decompress {}: {}", path, printable(trim(gzip.err)));
    text = std::move(gzip.out);
  }
  return read_trace(text, path, options);
}

Scenario trace_scenario(Trace trace, std::optional<int> cores) {
  Scenario scenario;
  scenario.name = "trace";
  scenario.cluster.cores = cores.value_or(trace.peak_cores);
  scenario.cluster.pass_interval = Seconds(3);
  scenario.workload = std::move(trace.workload);
  scenario.storage.curve =
      Curve(Shape{.knee = std::max(scenario.cluster.cores / 8.0, 1.0), .collapse = 0.6});
  scenario.sensor.lag = Seconds(5);
  scenario.sensor.noise = 0.05;
  return scenario;
}

}  // namespace iogate::sim
