// The order matters: Slurm's commands fail on a host that has the new slurm.conf and lacks a folder
// of its PluginDir.

#include "tools/setup/next_steps.hpp"

#include <algorithm>

#include "common/config/paths.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

using Steps = std::vector<std::string>;

std::string numbered(const Steps& steps) {
  std::string text;
  for (std::size_t number = 0; number < steps.size(); ++number)
    text += fmt::format("  {}. {}\n", number + 1, steps[number]);
  return text;
}

bool is_iogate_conf(const SlurmConf& slurm, const Draft::File& file) {
  return file.path == real_path(iogate_conf_path(slurm.path()));
}

/// The steps that bring Slurm's own files to the other hosts.
void add_copying(const SlurmConf& slurm, const std::vector<Draft::File>& changes, Steps& steps) {
  std::vector<std::string> written;
  std::vector<std::string> removed;
  for (const Draft::File& file : changes) {
    if (!is_iogate_conf(slurm, file)) (file.after ? written : removed).push_back(file.path);
  }
  const bool is_configless =
      lower(slurm.get("SlurmctldParameters").text).find("enable_configless") != std::string::npos;
  const char* hosts = is_configless ? "the nodes and submit hosts that are not configless"
                                    : "every node and submit host";
  if (!written.empty()) steps.push_back(fmt::format("Copy to {}: {}", hosts, join(written, " ")));
  if (!removed.empty())
    steps.push_back(fmt::format("Remove from {}: {}", hosts, join(removed, " ")));
}

}  // namespace

std::string steps_after_setup(const SlurmConf& slurm, const std::vector<Draft::File>& changes,
                              const Plan& plan) {
  Steps steps;
  if (!plan.new_folders.empty()) {
    steps.push_back(
        "First, on every host that reads slurm.conf, make these folders, even if they stay "
        "empty: " +
        join(plan.new_folders, " "));
  }
  if (plan.run.added_node_plugin) {
    steps.push_back(fmt::format(
        "Copy spank_iogate.so and iogate-brake to {} on every node, or install iogate-node there.",
        plan.plugin_folder));
    steps.push_back(fmt::format("Let nodes and submit hosts reach {}.",
                                to_string(plan.config.job_service.addresses)));
  }
  add_copying(slurm, changes, steps);
  if (slurm.controllers().size() > 1)
    steps.emplace_back("Install iogate on each backup controller, and run this command there too.");
  if (std::ranges::any_of(changes, [&](const auto& file) { return is_iogate_conf(slurm, file); })) {
    steps.push_back(fmt::format("Copy {} to the hosts on which users run iogate.",
                                iogate_conf_path(slurm.path())));
    steps.emplace_back(
        "Restart the monitor: systemctl enable iogate-monitor; systemctl restart iogate-monitor");
  }
  if (plan.needs_restart) steps.emplace_back("Restart the controller: systemctl restart slurmctld");
  steps.emplace_back("Have Slurm's daemons read their files again: scontrol reconfigure");
  steps.emplace_back("See that it works: iogate check --job; iogate status");
  if (plan.config.settings.mode == Mode::kObserve) {
    steps.emplace_back(
        "Observe mode holds no job. When the status looks right: iogate setup --apply --enforce");
  }
  return numbered(steps);
}

std::string steps_after_undo(const SlurmConf& slurm, const std::vector<Draft::File>& changes) {
  Steps steps;
  add_copying(slurm, changes, steps);
  steps.insert(
      steps.end(),
      {"Restart the controller: systemctl restart slurmctld",
       "Have Slurm's daemons read their files again: scontrol reconfigure",
       "Free the jobs that iogate held, or Slurm holds them for ever: iogate release-all",
       "Unless you keep iogate, stop the monitor: systemctl disable --now iogate-monitor"});
  return numbered(steps);
}

}  // namespace iogate::setup
