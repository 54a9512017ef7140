#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <thread>

#include "cli/command.hpp"
#include "common/config/locate.hpp"
#include "common/state/private_status.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/gate_status.hpp"
#include "tools/slurm/inspect.hpp"
#include "tools/slurm/orders.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate {
namespace {

struct Options {
  bool dry_run = false;
  bool json = false;
};

struct HeldJob {
  std::string id;
  std::string nice;
};

std::vector<HeldJob> held_jobs() {
  std::vector<HeldJob> jobs;
  for (const auto& row :
       query_jobs({"JobArrayID", "Nice", "PriorityLong", "Reason"}, {"--states=PENDING"})) {
    // Slurm copies the reason's code, without its text, to an array's other tasks. A real
    // burst-buffer failure, like a hold, leaves priority 0.
    const bool ours = row[3].starts_with("iogate") || row[3] == "BurstBufferOperation";
    if (!ours || row[2] == "0") continue;
    // scontrol takes neither an array's ":step" nor its "%limit". It skips tasks that do not exist.
    const std::size_t extra = row[0].find_first_of(":%");
    jobs.push_back({extra == std::string::npos ? row[0] : row[0].substr(0, extra) + ']', row[1]});
  }
  return jobs;
}

bool gate_enforces() {
  try {
    return fetch_status().mode == Mode::kEnforce;
  } catch (const StateDirHangs&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

/// Needs nothing in StateDir. The mode is the running controller's, because a change to slurm.conf
/// does nothing until a reconfigure.
bool is_set_to_enforce() {
  if (!loads_gate(SlurmConf(slurm_conf_path()))) return false;
  const std::string config = run_slurm({"scontrol", "show", "config"});
  for (const std::string_view line : split(config, '\n')) {
    if (!line.starts_with("SchedulerParameters ")) continue;
    const std::string parameters(trim(line.substr(line.find('=') + 1)));
    return read_settings(parameters, "SchedulerParameters").mode == Mode::kEnforce;
  }
  return true;
}

/// An array counts by its array job id, which squeue gives as the job id of any other job.
std::uint32_t highest_job_id() {
  double highest = 0;
  for (const auto& row : query_jobs({"ArrayJobID"}, {}))
    highest = std::max(highest, parse_number(row[0]).value_or(0));
  return static_cast<std::uint32_t>(highest);
}

/// A running gate would park the jobs again, so it is told to let them through.
void tell_gate() {
  const std::uint32_t highest = highest_job_id();
  // The clock is read once, so that a jump cannot lengthen the wait.
  const WallTime now = wall_now();
  // Slurm's times are whole seconds, so the line between old and new jobs must fall on one.
  const WallTime line = from_unix(std::ceil(unix_seconds(now)));
  edit_overrides(load_site_config(), [&](Overrides& overrides) {
    overrides.released_at = line;
    overrides.released_through = highest;
  });
  std::this_thread::sleep_for(line - now + Seconds(0.5));
}

void tell_gate_if_enforcing() {
  try {
    if (gate_enforces()) tell_gate();
  } catch (const StateDirHangs& hang) {
    if (is_set_to_enforce()) {
      throw Error(
          "{}; the gate would hold the jobs again, so set iogate_mode=off in SchedulerParameters "
          "and run scontrol reconfigure",
          hang.what());
    }
    fmt::print(stderr, "iogate: warning: {}\n", hang.what());
  }
}

/// Any update clears the parking. Restating the nice value changes nothing else, whereas
/// "scontrol release" would reset the priority.
void unpark(const std::vector<HeldJob>& jobs) {
  constexpr std::ptrdiff_t kBatch = 200;
  std::map<std::string, std::vector<std::string>> by_nice;
  for (const HeldJob& job : jobs) by_nice[job.nice].push_back(job.id);
  for (auto& [nice, ids] : by_nice) {
    while (!ids.empty()) {
      const std::vector<std::string> batch(ids.end() - std::min(kBatch, std::ssize(ids)),
                                           ids.end());
      ids.resize(ids.size() - batch.size());
      try {
        run_slurm({"scontrol", "update", "JobId=" + join(batch, ","), "Nice=" + nice});
      } catch (const Error& error) {
        // A job may have been cancelled meanwhile. What is still held is counted afterwards.
        fmt::print(stderr, "iogate: {}\n", error.what());
      }
    }
  }
}

/// Boosts outlive a removed plugin in Slurm's saved state.
void remove_boosts() {
  try {
    // "iogate setup --undo" removes iogate.conf.
    const Config config =
        access(iogate_conf_path().c_str(), F_OK) == 0 ? load_site_config() : Config{};
    const std::string path = private_status_path(config.state_dir);
    const std::string text =
        access_state(config, path, [&] { return read_file(path, std::size_t{64} << 20); });
    std::map<std::string, double> boosts;
    for (const PrivateStatus::Boost& boost : decode_private_status(text).boosts) {
      boosts[std::to_string(boost.job)] = boost.amount;
    }
    if (boosts.empty()) return;
    const std::string factors = run_slurm({"sprio", "--noheader", "--format=%i %S"});
    for (const std::string_view line : split(factors, '\n')) {
      const std::string id(split(trim(line), ' ').front());
      const auto boost = boosts.find(id);
      if (boost == boosts.end() || parse_number(split(trim(line), ' ').back()) != boost->second)
        continue;
      run_slurm({"scontrol", "update", "JobId=" + id, "SiteFactor=0"});
    }
  } catch (const Error& error) {
    fmt::print(stderr, "iogate: warning: priority boosts were not checked: {}\n", error.what());
  }
}

/// A busy gate may park the jobs again before it reads the order, and then frees them itself.
std::size_t count_still_held(const std::vector<HeldJob>& jobs) {
  constexpr int kLooks = 5;
  std::set<std::string> before;
  for (const HeldJob& job : jobs) before.insert(job.id);
  for (int look = 1;; ++look) {
    std::size_t left = 0;
    for (const HeldJob& job : held_jobs()) left += before.count(job.id);
    if (left == 0 || look == kLooks) return left;
    std::this_thread::sleep_for(Seconds(1));
  }
}

int release_all(const Options& options) {
  const std::vector<HeldJob> jobs = held_jobs();
  std::size_t left = 0;
  if (!options.dry_run) {
    tell_gate_if_enforcing();
    remove_boosts();
    unpark(held_jobs());
    left = count_still_held(jobs);
  }
  if (options.json) {
    std::vector<std::string> ids;
    ids.reserve(jobs.size());
    for (const HeldJob& job : jobs) ids.push_back(job.id);
    fmt::print("{}\n", Json::object({{"jobs", ids},
                                     {"released", options.dry_run ? 0 : jobs.size() - left},
                                     {"still_held", options.dry_run ? jobs.size() : left}})
                           .dump(2));
  } else {
    fmt::print("{} {} held jobs (an array counts as one).\n",
               options.dry_run ? "Would release" : "Released", jobs.size() - left);
  }
  if (left > 0) throw Error("{} jobs are still held; run this as root on the controller", left);
  return 0;
}

const Subcommand kReleaseAll("release-all", "Free every job that the gate holds",
                             [](Command command) {
                               const auto options = std::make_shared<Options>();
                               command.flag("-n,--dry-run", options->dry_run,
                                            "Only count the jobs");
                               command.flag("--json", options->json, "Print JSON");
                               command.run([options] { return release_all(*options); });
                             });

}  // namespace
}  // namespace iogate
