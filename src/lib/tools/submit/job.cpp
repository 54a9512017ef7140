#include "tools/submit/job.hpp"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/tags/characters.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/submit/comment.hpp"
#include "tools/submit/parametric.hpp"
#include "tools/submit/words.hpp"

namespace iogate {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The files that a name or pattern stands for, from the first folder that has any.
std::vector<std::string> locate(const std::string& name, const SubmitContext& context) {
  for (const std::string& folder : context.folders) {
    const std::string path = name.starts_with('/') ? name : fmt::format("{}/{}", folder, name);
    if (access(path.c_str(), F_OK) == 0) return {path};
    if (name.find_first_of("*?[") == kNone) continue;
    glob_t found{};
    glob(path.c_str(), 0, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (!paths.empty()) return paths;
  }
  return {};
}

/// Remarks that many jobs of a set would repeat.
struct Remarks {
  std::set<std::string> unhonoured, missing, warnings;
};

class JobReader {
 public:
  JobReader(Description description, const SubmitContext& context, Remarks& remarks)
      : jdl_(std::move(description)), context_(context), remarks_(remarks) {}

  BatchJob read(const SiteView& site) && {
    check_type();
    Comment comment =
        write_comment(tag_of(jdl_.attributes(), site.attributes), site, context_.comment);
    job_.comment = std::move(comment.text);
    remarks_.warnings.insert(comment.warnings.begin(), comment.warnings.end());
    option("job-name", jdl_.text("JobName"));
    option("partition", jdl_.text("QueueName"));
    read_processors();
    read_time();
    read_inputs();
    read_command();
    read_environment();
    read_outputs();
    for (const std::string& name : jdl_.unused()) {
      const bool is_met = iequals(name, "Requirements") && iequals(jdl_.find(name)->text, "true");
      if (!is_met && !site.has_attribute(name)) remarks_.unhonoured.insert(printable(name));
    }
    return std::move(job_);
  }

 private:
  void option(const char* name, const std::optional<std::string>& value) {
    if (value) job_.options.emplace_back(name, *value);
  }
  void option(const char* name, std::optional<int> value) {
    if (value) job_.options.emplace_back(name, std::to_string(*value));
  }
  void skip(std::string_view name, std::string_view value, std::string_view reason) {
    remarks_.unhonoured.insert(fmt::format("{} '{}' ({})", name, jdl::shown(value), reason));
  }

  std::optional<int> first_count(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (const std::optional<int> count = jdl_.count(name)) return count;
    }
    return std::nullopt;
  }

  void check_type() {
    const std::string type = jdl_.text("Type").value_or(jdl_.find("Nodes") ? "collection" : "job");
    if (!iequals(type, "job")) {
      throw Error(
          "Type={} cannot be submitted: DAGs and collections are not supported; submit "
          "each node's JDL, with '-- --dependency=afterok:JOBID' for the order",
          jdl::shown(type));
    }
    for (const std::string& shape : jdl_.list("JobType")) {
      const std::string kind = lower(shape);
      if (kind == "interactive" || kind == "mpich" || kind == "checkpointable" ||
          kind == "partitionable") {
        skip("JobType", shape, "it runs once, as a batch job");
      }
    }
  }

  void read_processors() {
    const auto cpus =
        first_count({"CPUNumber", "NumberOfProcessors", "MinNumberOfProcessors", "NodeNumber"});
    const std::optional<int> per_host = jdl_.count("SMPGranularity");
    const std::optional<int> hosts = jdl_.count("HostNumber");
    if (hosts > 1 || (per_host && cpus > per_host)) {
      option("ntasks", cpus);
      option("nodes", hosts);
      option("ntasks-per-node", per_host);
    } else {
      option("cpus-per-task", std::max(cpus, per_host));
    }
    if (jdl_.flag("WholeNodes") || jdl_.flag("WholeNode"))
      job_.options.emplace_back("exclusive", "");
  }

  void read_time() {
    if (const std::optional<int> seconds = first_count({"CPUTime", "MaxCPUTime"})) {
      const auto minutes = std::chrono::ceil<std::chrono::minutes>(std::chrono::seconds(*seconds));
      option("time", std::to_string(minutes.count()));
    }
  }

  void read_inputs() {
    std::set<std::string> paths_seen, names_seen;
    for (std::string name : jdl_.list("InputSandbox")) {
      if (istarts_with(name, "file:///")) name.erase(0, std::string_view("file://").size());
      if (istarts_with(name, "LFN:") || name.starts_with("SB:") || name.find("://") != kNone) {
        skip("InputSandbox", name, "only local files are copied");
        continue;
      }
      std::vector<std::string> paths = locate(name, context_);
      if (paths.empty()) {
        remarks_.missing.insert(printable(name));
        paths.push_back(name.starts_with('/') ? name : context_.folders.at(0) + "/" + name);
      }
      for (std::string& path : paths) {
        while (path.size() > 1 && path.ends_with('/')) path.pop_back();
        if (!paths_seen.insert(path).second) continue;
        if (!names_seen.emplace(base_name(path)).second) {
          throw Error("InputSandbox holds two files named '{}'", printable(base_name(path)));
        }
        job_.inputs.push_back(path);
      }
    }
  }

  /// The name by which the job, in its own folder, finds a file.
  std::optional<std::string> path_in_job(const std::string& name) {
    if (name.starts_with('/')) return name;
    for (const std::string& input : job_.inputs) {
      if (base_name(input) == base_name(name)) return "./" + std::string(base_name(name));
    }
    const std::vector<std::string> paths = locate(name, context_);
    // A folder, such as "test" or "python", must not hide the program on PATH.
    if (paths.size() != 1 || access((paths.front() + "/").c_str(), F_OK) == 0) return std::nullopt;
    return paths.front();
  }

  void read_command() {
    const std::optional<std::string> executable = jdl_.text("Executable");
    if (!executable) throw Error("the file has no Executable");
    const std::optional<std::string> path = path_in_job(*executable);
    job_.executable_is_input = path && path->starts_with("./");
    job_.command = split_arguments(jdl_.text("Arguments").value_or(""));
    job_.command.insert(job_.command.begin(), path.value_or(*executable));
    if (const auto input = jdl_.text("StdInput"))
      job_.standard_input = path_in_job(*input).value_or(*input);
  }

  void read_environment() {
    for (const char* attribute : {"Environment", "ExecutionEnvironment"}) {
      for (const std::string& entry : jdl_.list(attribute)) {
        const std::string_view name =
            leading(entry, [](char c) { return is_alnum(c) || c == '_'; });
        if (name.empty() || !entry.substr(name.size()).starts_with('=')) {
          throw Error("{} '{}' is not valid: it must be NAME=VALUE", attribute, jdl::shown(entry));
        }
        if (entry.find('$') != kNone) skip(attribute, name, "its $ is not expanded");
        job_.environment.push_back(entry);
      }
    }
  }

  std::optional<std::string> stream(std::string_view attribute) {
    std::optional<std::string> name = jdl_.text(attribute);
    const auto unfit = [](char c) { return is_control(c) || c == '\\'; };
    if (name && std::any_of(name->begin(), name->end(), unfit)) {
      throw Error("{} '{}' is not valid: Slurm allows no backslash or control character there",
                  attribute, jdl::shown(*name));
    }
    return name;
  }

  void read_outputs() {
    job_.standard_output = stream("StdOutput");
    job_.standard_error = stream("StdError");
    for (const std::string& name : jdl_.list("OutputSandbox")) {
      if (name == job_.standard_output || name == job_.standard_error) continue;
      if (name.starts_with('/') || ("/" + name + "/").find("/../") != kNone) {
        skip("OutputSandbox", name, "it lies outside the job's folder");
      } else {
        job_.outputs.push_back(name);
      }
    }
  }

  Description jdl_;
  const SubmitContext& context_;
  Remarks& remarks_;
  BatchJob job_;
};

/// Jobs that would overwrite each other's results get their number in the set as a suffix.
void separate_results(std::vector<BatchJob>& jobs) {
  std::set<std::string> seen;
  bool shared = false;
  for (const BatchJob& job : jobs) {
    std::set<std::string> names(job.outputs.begin(), job.outputs.end());
    if (job.standard_output) names.insert(*job.standard_output);
    if (job.standard_error) names.insert(*job.standard_error);
    for (const std::string& name : names) {
      const bool is_own =
          name.starts_with("/dev/") || (job.uses_job_id && name.find("%j") != kNone);
      if (!is_own && !seen.insert(name).second) shared = true;
    }
  }
  for (std::size_t i = 0; shared && i < jobs.size(); ++i)
    jobs[i].output_suffix = fmt::format(".{}", i);
}

}  // namespace

Submission read_submission(std::string_view text, const SiteView& site,
                           const SubmitContext& context) {
  JobSet set(read_jdl_file(text));
  Remarks remarks;
  std::vector<BatchJob> jobs;
  for (std::size_t i = 0; i < set.size(); ++i) {
    jobs.push_back(JobReader(set.job(i), context, remarks).read(site));
    jobs.back().uses_job_id = set.uses_job_id();
  }
  separate_results(jobs);
  const auto listed = [](const auto& all) {
    return std::vector<std::string>(all.begin(), all.end());
  };
  return {std::move(jobs), listed(remarks.unhonoured), listed(remarks.missing),
          listed(remarks.warnings)};
}

}  // namespace iogate
