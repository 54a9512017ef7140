#pragma once

#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "common/config/slurm_conf.hpp"

namespace iogate {

struct Finding {
  enum class Level { kOk, kWarning, kError };

  Level level;
  std::string message;
};

bool is_controller(const SlurmConf& slurm);
std::string plugstack_path(const SlurmConf& slurm);
/// Empty if Slurm's own parser accepts the file.
std::optional<Finding> ask_slurm_parser(const std::string& path);
/// Lets Slurm's own parser judge the file, and looks for lines that undo earlier ones.
std::vector<Finding> inspect_slurm_conf(const SlurmConf& slurm, const std::string& path);

/// By its SelectType, or by this Slurm's default.
bool selects_by_cons_tres(const SlurmConf& slurm);
/// Whether slurm.conf makes slurmctld load the select wrapper.
bool has_wrapper(const SlurmConf& slurm);
/// Whether slurm.conf makes slurmctld load a plugin that can hold jobs.
bool loads_gate(const SlurmConf& slurm);

/// Checks that slurm.conf loads the plugins, that those on disk fit the installed Slurm, and that
/// their library loads.
std::vector<Finding> inspect_plugins(const SlurmConf& slurm);

/// Checks for settings that are valid, but cannot do what their writer meant.
std::vector<Finding> inspect_settings(const SlurmConf& slurm, const Config& config);
/// Whether the boost can work, and how it compares with the site's other priority factors.
std::optional<Finding> inspect_boost(const SlurmConf& slurm, const Settings& settings);

/// The same for JobService, Mount, Hosts and the node plugin's service=.
std::vector<Finding> inspect_job_service(const SlurmConf& slurm, const Config& config);
/// Empty unless the nodes load the plugin, and have no job service to report to.
std::string learning_problem(const SlurmConf& slurm, const Config& config);
/// Looks up the names in Hosts, and connects to each address of JobService.
std::vector<Finding> probe_job_service(const SlurmConf& slurm, const Config& config);

/// Whether the nodes report, by the status of the gate that runs. It finds nothing if none does.
std::vector<Finding> probe_coverage(const Config& config);
/// Runs one small job, and waits until its node has reported it.
Finding try_job(const Config& config);

}  // namespace iogate
