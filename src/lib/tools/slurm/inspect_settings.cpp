#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "tools/slurm/inspect.hpp"
#include "tools/slurm/orders.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

/// Empty if nothing is wrong. A SlurmUser who is unknown on this host passes.
std::string state_dir_problem(const std::string& path, const std::optional<UnixUser>& slurm_user) {
  struct stat folder {};
  if (stat(path.c_str(), &folder) != 0) return fmt::format("StateDir {}: {}", path, errno_text());
  // A listing also reaches a hung file system whose attributes are still in the kernel's cache.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    if (!entry.is_fifo(ignored)) continue;
    return fmt::format("StateDir {} has a FIFO, {}, which blocks whatever opens it; remove it",
                       path, printable(entry.path().filename().string()));
  }
  if ((folder.st_mode & S_IWOTH) != 0)
    return fmt::format("every user can write in StateDir {}, and so open the gate", path);
  if (!slurm_user || slurm_user->may(W_OK, folder)) return "";
  return fmt::format("SlurmUser {} cannot write in StateDir {}; make that user its owner",
                     printable(slurm_user->name), path);
}

void inspect_state_dir(const SlurmConf& slurm, const Config& config,
                       std::vector<Finding>& findings) {
  const std::optional<UnixUser> user = UnixUser::find(slurm.get("SlurmUser").text);
  try {
    const std::string problem = access_state(
        config, config.state_dir, [&] { return state_dir_problem(config.state_dir, user); });
    if (!problem.empty()) return findings.push_back({Level::kWarning, problem});
    const std::string unreadable = failure_of([&] {
      for (std::string& stray : stray_overrides(read_overrides(config), config, wall_now()))
        findings.push_back({Level::kWarning, std::move(stray)});
    });
    if (!unreadable.empty()) findings.push_back({Level::kWarning, unreadable});
  } catch (const Error& error) {
    findings.push_back({Level::kError, error.what()});
  }
}

void inspect_names(const Config& config, std::vector<Finding>& findings) {
  for (const Rule& rule : config.rules) {
    for (const std::string& user : rule.users) {
      if (UnixUser::find(user)) continue;
      findings.push_back(
          {Level::kWarning, fmt::format("rule {}: no user {}", rule.name, printable(user))});
    }
  }
  for (const VoConfig& vo : config.vos) {
    for (const std::string& group : vo.groups) {
      if (vo.accounts == vo.groups || getgrnam(group.c_str()) != nullptr) continue;
      findings.push_back(
          {Level::kWarning, fmt::format("VO {}: no group {}", vo.name, printable(group))});
    }
  }
}

}  // namespace

std::vector<Finding> inspect_settings(const SlurmConf& slurm, const Config& config) {
  std::vector<Finding> findings;
  const auto warn = [&](std::string message) {
    findings.push_back({Level::kWarning, std::move(message)});
  };
  if (config.resources.empty()) {
    warn("iogate.conf has no StorageName line, so no job is held");
  } else if (!config.default_storage && !config.is_guarded_by_nodes()) {
    warn("no SE has Default=yes, so a job that names no SE or known file is not held");
  }
  if ((config.settings.node_slots || !config.nodes.empty()) && !has_wrapper(slurm)) {
    warn("node slots have no effect without the select wrapper first in PluginDir");
  }
  inspect_state_dir(slurm, config, findings);
  if (const auto boost = inspect_boost(slurm, config.settings)) findings.push_back(*boost);
  inspect_names(config, findings);
  return findings;
}

}  // namespace iogate
