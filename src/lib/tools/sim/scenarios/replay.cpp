#include "tools/sim/scenarios/replay.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/sim/scenarios/workload.hpp"
#include "tools/trace/reader.hpp"

namespace iogate::sim {
namespace {

constexpr Seconds kLongestJob = std::chrono::days(366);
constexpr Seconds kLongestTrace = std::chrono::years(20);
constexpr double kWidestJob = 1e8;
/// Later VOs are reported together.
constexpr std::size_t kMostVos = 200;
/// How long a job whose tag names files is taken to read the first of them.
constexpr Seconds kFileRead{5};

/// A job cannot wait for storage while it computes. One that never keeps more than a CPU busy is
/// taken to have one thread, whatever it was given.
double idle_share(const trace::Record& record) {
  constexpr double kMostOfOneThread = 1.05;
  const double busy = record.cpu_time / record.runtime;
  return std::clamp(1 - busy / (busy <= kMostOfOneThread ? 1 : record.cpus), 0.0, 1.0);
}

class Builder {
 public:
  explicit Builder(const TraceOptions& options) : options_(options) { trace_.workload.vos.clear(); }

  void add(const trace::Record& record) {
    if (options_.partition && !iequals(*options_.partition, record.partition)) return;
    if (record.runtime <= Seconds(0) || record.cpus < 1) {
      ++trace_.skipped;
      return;
    }
    if (record.runtime > kLongestJob) throw Error("a job ran for more than a year");
    if (record.cpus > kWidestJob) throw Error("a job has more than {:.0f} CPUs", kWidestJob);
    const int cpus = static_cast<int>(std::lround(record.cpus));
    has_comments_ = has_comments_ || !record.comment.empty();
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

  Trace finish(const std::string& name, trace::Format format) && {
    trace_.lacks_comments = format == trace::Format::kSacct && !has_comments_;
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
  static Tag tag_of(const trace::Record& record) {
    try {
      return record.comment.empty() ? Tag{} : read_tag(record.comment);
    } catch (const Error&) {
      return {};
    }
  }

  double weigh(const trace::Record& record, const Tag& tag) {
    if (const std::optional<double> weight = declared_weight(tag, options_.intensity_scale)) {
      ++trace_.tagged;
      return tag.io_streams ? std::min(*tag.io_streams / record.cpus, 1.0) : *weight;
    }
    if (record.bytes) {
      ++trace_.measured;
      const double intensity = *record.bytes / 1000 / record.runtime.count() / record.cpus;
      return std::clamp(intensity / options_.intensity_scale, 0.0, 1.0) * idle_share(record);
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
  bool has_comments_ = false;
  std::unordered_map<std::string_view, std::uint32_t> vos_;
  /// Cores taken and freed, as recorded.
  std::vector<std::pair<Seconds, int>> changes_;
};

}  // namespace

Trace read_trace(std::string_view text, const std::string& name, const TraceOptions& options) {
  Builder builder(options);
  const trace::Format format =
      trace::read_records(text, name, [&](const trace::Record& record) { builder.add(record); });
  return std::move(builder).finish(name, format);
}

std::string summary_of(const Trace& trace) {
  return fmt::format(
      "{} jobs, {} skipped; weights: {} from tags, {} from recorded IO, {} assumed\n{}",
      trace.workload.jobs.size(), trace.skipped, trace.tagged, trace.measured, trace.assumed,
      trace.lacks_comments ? "No job has a comment, and so none has a tag. sacct gives them in the "
                             "column Comment, if slurm.conf has AccountingStoreFlags=job_comment.\n"
                           : "");
}

Trace load_trace(const std::string& path, const TraceOptions& options) {
  return read_trace(trace::load_text(path), path, options);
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
