#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/service/credential.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"
#include "common/util/listen.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "tools/setup/plugstack_editor.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

constexpr Seconds kAnswerTime{5};
constexpr Seconds kMountTime{5};

/// Empty if nothing is wrong. The nodes may have a file of their own.
std::string plugstack_problem(const std::string& path, const std::vector<Address>& served) {
  setup::Draft draft;
  const setup::PlugstackEditor plugstack(draft, path);
  if (!plugstack.has_plugin()) {
    return served.empty() ? ""
                          : "spank_iogate.so is not loaded, so no job is measured unless the "
                            "nodes have a file of their own that loads it";
  }
  const std::optional<std::string> option = plugstack.option("service");
  if (!option) {
    return served.empty() ? "" : "spank_iogate.so has no service=, so no job is measured";
  }
  if (served.empty()) return "spank_iogate.so has service=, but iogate.conf has no JobService";
  // One host has several names, so only the ports can be compared.
  for (const Address& named : parse_addresses(*option)) {
    const auto same_port = [&](const Address& address) { return address.port == named.port; };
    if (std::any_of(served.begin(), served.end(), same_port)) continue;
    return fmt::format("service={} is not JobService={}", to_string(named), to_string(served));
  }
  return "";
}

void inspect_plugstack(const std::string& path, const Config& config,
                       std::vector<Finding>& findings) {
  try {
    const std::string problem = plugstack_problem(path, config.job_service.addresses);
    if (!problem.empty()) findings.push_back({Level::kWarning, path + ": " + problem});
  } catch (const Error& error) {
    findings.push_back({Level::kError, fmt::format("{}: {}", path, error.what())});
  }
}

void inspect_peers(const ResourceConfig& storage, std::vector<Finding>& findings) {
  for (const PeerPattern& peer : storage.traffic.hosts) {
    try {
      resolve_host(peer.host, 0);
    } catch (const Error& error) {
      findings.push_back({Level::kWarning, fmt::format("{}: Hosts has {}: {}", storage.name,
                                                       peer.host, error.what())});
    }
  }
}

void inspect_mounts(const ResourceConfig& storage, std::vector<Finding>& findings) {
  for (const std::string& mount : storage.traffic.mounts) {
    const std::string problem = failure_of([&] {
      // A file system that hangs would hang this process.
      const auto look = [&] {
        return access(mount.c_str(), F_OK) != 0 && errno == ENOENT ? "absent" : "";
      };
      if (!run_forked("hangs: a look at it", look, {.input = "", .deadline = kMountTime})
               .out.empty())
        throw Error("does not exist here; unless it does on the nodes, it protects nothing");
    });
    if (!problem.empty())
      findings.push_back({Level::kWarning,
                          fmt::format("{}: Mount={} {}", storage.name, printable(mount), problem)});
  }
}

/// Why no job could be paused. Empty if nothing here speaks against it.
std::string brake_problem(const SlurmConf& slurm, const Config& config) {
  if (config.job_service.addresses.empty()) return "there is no JobService";
  // Under cgroup v1 the plugin makes a group for the step, and under v2 it needs Slurm's.
  const std::string tracker = lower(slurm.get("ProctrackType").text);
  const std::string cgroups = slurm.beside("cgroup.conf");
  const std::string version =
      access(cgroups.c_str(), R_OK) == 0 ? lower(SlurmConf(cgroups).get("CgroupPlugin").text) : "";
  const bool has_only_v2 = access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;
  if (version == "disabled" && has_only_v2)
    return "cgroup.conf has CgroupPlugin=disabled, so jobs have no cgroup to give a CPU quota";
  if (!tracker.empty() && tracker.find("cgroup") == std::string::npos &&
      (version == "cgroup/v2" || (has_only_v2 && version != "cgroup/v1"))) {
    return fmt::format("ProctrackType={} gives jobs no cgroup under v2; use proctrack/cgroup",
                       printable(slurm.get("ProctrackType").text));
  }
  return "";
}

void inspect_brake(const SlurmConf& slurm, const Config& config, std::vector<Finding>& findings) {
  if (std::ranges::none_of(config.resources, &ResourceConfig::brake)) return;
  std::string problem;
  try {
    problem = brake_problem(slurm, config);
  } catch (const Error& error) {
    problem = error.what();
  }
  if (!problem.empty())
    findings.push_back({Level::kWarning, "Brake=yes cannot pause jobs: " + problem});
}

Finding try_service(const Address& address, const service::Trust& trust) {
  const std::string name = "job service at " + to_string(address);
  try {
    const service::Connection connection(address, trust, service::kPurposeList,
                                         steady_now() + kAnswerTime);
    return {Level::kOk, name + ": answers, and is genuine"};
  } catch (const Error& error) {
    // A site checks its files before it starts the monitor, and a backup's may be down by design.
    return {Level::kWarning, fmt::format("{}: {}", name, error.what())};
  }
}

}  // namespace

std::string plugstack_path(const SlurmConf& slurm) {
  const std::string named = slurm.get("PlugStackConfig").text;
  return slurm.beside(named.empty() ? "plugstack.conf" : named);
}

std::string learning_problem(const SlurmConf& slurm, const Config& config) {
  if (!config.job_service.addresses.empty() || config.learn.mode == Learn::kNo) return "";
  bool has_plugin = false;
  failure_of([&] {
    setup::Draft draft;
    has_plugin = setup::PlugstackEditor(draft, plugstack_path(slurm)).has_plugin();
  });
  if (!has_plugin) return "";
  return "no job is measured and no cost is learned, because that needs JobService in iogate.conf "
         "and service= in plugstack.conf; if you want neither, set Learn=no";
}

std::vector<Finding> inspect_job_service(const SlurmConf& slurm, const Config& config) {
  std::vector<Finding> findings;
  const auto warn = [&](std::string message) {
    findings.push_back({Level::kWarning, std::move(message)});
  };
  const JobServiceConfig& service = config.job_service;
  const std::string path = plugstack_path(slurm);
  // A configuration that came from the controller has no files beside it.
  if (access(slurm.path().c_str(), F_OK) == 0) {
    inspect_plugstack(path, config, findings);
    if (std::string problem = learning_problem(slurm, config); !problem.empty())
      warn(std::move(problem));
    inspect_brake(slurm, config, findings);
  }
  for (std::size_t id = 0; id < config.resources.size(); ++id) {
    const ResourceConfig& storage = config.resources[id];
    if (service.addresses.empty() || !storage.is_storage() || !storage.traffic.empty()) continue;
    warn(storage.name + " has neither Mount nor Hosts, so " +
         (config.default_storage == id
              ? "all network traffic that no SE names counts as its own, and no mount's"
              : "no job's traffic counts as its own"));
  }
  for (const Address& address : service.addresses) {
    if (!address.is_wildcard()) continue;
    warn(fmt::format("jobs on other hosts cannot reach JobService={}; name the host",
                     to_string(address)));
  }
  if (!service.addresses.empty()) {
    std::string problem = service::munge_problem(service::slurm_access(slurm));
    if (!problem.empty()) findings.push_back({Level::kError, std::move(problem)});
  }
  if (service.monitor_user != kDefaultMonitorUser && !find_uid(service.monitor_user)) {
    warn(fmt::format("MonitorUser: no user {}", service.monitor_user));
  }
  return findings;
}

std::vector<Finding> probe_job_service(const SlurmConf& slurm, const Config& config) {
  std::vector<Finding> findings;
  for (const ResourceConfig& storage : config.resources) {
    inspect_peers(storage, findings);
    inspect_mounts(storage, findings);
  }
  const service::SlurmAccess access = service::slurm_access(slurm);
  if (!service::munge_problem(access).empty()) return findings;
  for (const Address& address : service::reachable_addresses(access, config)) {
    findings.push_back(try_service(address, trust_in(access, config)));
  }
  return findings;
}

}  // namespace iogate
