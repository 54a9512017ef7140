#pragma once

// Decides what "iogate setup" changes in the three files, and what --undo takes back. It writes
// only to a draft.

#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "common/config/slurm_conf.hpp"
#include "node/proc/mounts.hpp"
#include "tools/setup/draft.hpp"
#include "tools/setup/journal.hpp"

namespace iogate::setup {

/// The command's options.
struct Wishes {
  bool enforce = false;
  bool brake = false;
  /// Empty for the site's own, or else the controllers'.
  std::vector<Address> service{};
  std::optional<std::string> state_dir{};
};

struct Host {
  /// Where this installation of iogate has its plugins.
  std::string plugin_folder;
  traffic::MountTable mounts;
};

struct Plan {
  Run run;
  /// As it will be.
  Config config;
  std::string plugin_folder;
  /// iogate's folders among the new items of PluginDir.
  std::vector<std::string> new_folders;
  /// Whether slurmctld gets a plugin that it did not have.
  bool needs_restart = false;
  std::vector<std::string> notes;
};

Plan plan_setup(Draft& draft, const SlurmConf& slurm, const Host& host, const Wishes& wishes);

/// Returns what the admin should know.
std::vector<std::string> plan_undo(Draft& draft, const SlurmConf& slurm,
                                   const std::vector<Run>& runs);

}  // namespace iogate::setup
