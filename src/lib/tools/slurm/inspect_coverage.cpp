#include <algorithm>
#include <thread>

#include "common/service/job_query.hpp"
#include "common/service/report_pace.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/gate_status.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

constexpr Seconds kLongestQueueTime{60};
constexpr Seconds kLaunchTime{10};
constexpr Seconds kLookInterval{0.5};

bool is_reported(const service::ServiceLocation& service, const std::string& id) {
  return std::ranges::any_of(list_jobs(service).jobs, [&](const service::JobUsage& job) {
    return job.measured && std::to_string(job.job) == id;
  });
}

Finding await_report(const Config& config, const std::string& id, Seconds patience) {
  const service::ServiceLocation service = service::locate_service(std::nullopt, config);
  Time deadline = steady_now() + kLongestQueueTime;
  std::string node;
  while (true) {
    const auto rows =
        query_jobs({"State", "BatchHost", "Reason"}, {"--states=all", "--jobs=" + id});
    if (rows.empty()) throw Error("Slurm has lost job {}", id);
    const std::string& state = rows.front().at(0);
    if (node.empty() && state != "PENDING" && state != "CONFIGURING") {
      node = rows.front().at(1);
      deadline = steady_now() + patience;
    }
    if (!node.empty() && is_reported(service, id))
      return {Level::kOk, fmt::format("job {} ran on {}, which has reported it", id, node)};
    if (steady_now() > deadline && node.empty()) {
      return {Level::kWarning,
              fmt::format("job {} has not started: {}", id, printable(rows.front().at(2), 200))};
    }
    if (steady_now() > deadline) {
      throw Error(
          "job {} ran on {}, which has not reported it; see spank_iogate.so in that node's "
          "plugstack.conf, and slurmd's log",
          id, node);
    }
    std::this_thread::sleep_for(kLookInterval);
  }
}

}  // namespace

std::vector<Finding> probe_coverage(const Config& config) {
  std::optional<Status> status;
  // A site checks its files before it restarts slurmctld.
  failure_of([&] { status = read_status(config); });
  std::vector<Finding> findings;
  if (!status) return findings;
  for (const std::string& warning : status->warnings)
    findings.push_back({Level::kWarning, warning});
  if (status->nodes) {
    findings.push_back(
        {Level::kOk, describe(*status->nodes) +
                         (status->nodes->reporting == 0 ? "; iogate check --job runs one" : "")});
  }
  return findings;
}

Finding try_job(const Config& config) {
  if (config.job_service.addresses.empty())
    return {Level::kError, "no job is measured without JobService; iogate setup adds that"};
  const Seconds patience = kLaunchTime + 2 * service::report_interval(config);
  std::string id;
  Finding finding{Level::kError, ""};
  const std::string problem = failure_of([&] {
    const std::string answer =
        run_slurm({"sbatch", "--parsable", "--job-name=iogate-check", "--chdir=/",
                   "--output=/dev/null", fmt::format("--time={:.0f}", patience.count() / 60 + 1),
                   fmt::format("--wrap=sleep {:.0f}", patience.count())});
    id = answer.substr(0, answer.find_first_of(";\n"));
    finding = await_report(config, id, patience);
  });
  if (!id.empty()) failure_of([&] { run_slurm({"scancel", id}); });
  return problem.empty() ? finding : Finding{Level::kError, problem};
}

}  // namespace iogate
