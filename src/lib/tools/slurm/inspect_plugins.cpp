#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/gate_library.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

std::optional<std::string> find_plugin(const SlurmConf& slurm, std::string_view file) {
  const std::string folders = slurm.get("PluginDir").text;
  for (const std::string_view folder :
       split(folders.empty() ? IOGATE_SLURM_PLUGINDIR : folders.c_str(), ':')) {
    const std::string path = fmt::format("{}/{}", folder, file);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

/// The Slurm release that a plugin of ours was built for. The file is read, not loaded, because one
/// for another release may not load.
std::optional<std::string> built_for(const std::string& path) {
  constexpr std::string_view kStamp = "iogate plugin for Slurm ";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || access(path.c_str(), R_OK) != 0)
    return std::nullopt;
  const std::string content = read_file(path, kMaxPluginBytes);
  const std::size_t at = content.find(kStamp);
  if (at == std::string::npos) return std::nullopt;
  return printable(content.c_str() + at + kStamp.size());
}

std::optional<std::string> installed_slurm() {
  try {
    // sinfo reads a configuration first, and the site's may be the very thing that is broken.
    const ProcessResult result = run_process({"env", "SLURM_CONF=/dev/stdin", "sinfo", "--version"},
                                             {.input = "ClusterName=c\nSlurmctldHost=localhost\n"});
    if (result.status != 0) return std::nullopt;
    return std::string(split(split(trim(result.out), ' ').back(), '-').front());
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool lists_iogate(const SlurmConf& slurm, std::string_view key) {
  const std::string value = slurm.get(key).text;
  const std::vector<std::string_view> names = split(value, ',');
  return std::any_of(names.begin(), names.end(),
                     [](std::string_view name) { return split(name, '/').back() == "iogate"; });
}

void inspect_folders(const SlurmConf& slurm, std::vector<Finding>& findings) {
  const SlurmConf::Value folders = slurm.get("PluginDir");
  if (folders.text.empty() || find_plugin(slurm, "auth_munge.so") ||
      find_plugin(slurm, "auth_slurm.so"))
    return;
  findings.push_back({Level::kError, folders.origin + ": PluginDir lacks Slurm's own plugins; add "
                                                      ":" IOGATE_SLURM_PLUGINDIR});
}

Finding inspect_release(const std::string& path, const std::optional<std::string>& version) {
  const std::string built = built_for(path).value_or("an unknown release");
  if (!version)
    return {Level::kWarning, "cannot run sinfo to compare Slurm's version with " + path};
  if (built == *version) return {Level::kOk, fmt::format("{} is built for Slurm {}", path, built)};
  return {Level::kError,
          fmt::format("{} is built for Slurm {}, but {} is installed; rebuild iogate "
                      "before slurmctld restarts",
                      path, built, *version)};
}

Finding inspect_library(const SlurmConf& slurm, const std::string& path,
                        const std::optional<std::string>& version) {
  try {
    // The loader would name only some symbol that differs between the two releases.
    const std::optional<std::string> built = built_for(path);
    if (built && version && built != version) return inspect_release(path, version);
    if (const auto cause = try_gate_library(path, UnixUser::find(slurm.get("SlurmUser").text)))
      return {Level::kWarning, fmt::format("{} was not loaded, because {}", path, *cause)};
    if (!built) return inspect_release(path, version);
    return {Level::kOk, path + " loads in slurmctld"};
  } catch (const Error& error) {
    return {Level::kError,
            fmt::format("{} does not load, so no job would be held: {}", path, error.what())};
  }
}

Finding missing_plugin(const SlurmConf& slurm, std::string_view file) {
  return {is_controller(slurm) ? Level::kError : Level::kWarning,
          fmt::format("{}: no folder of PluginDir has {}, without which slurmctld does not start",
                      slurm.get("PluginDir").origin, file)};
}

/// Where a plugin looks for the gate's library: in `folder`, relative to its own.
std::string library_of(const std::string& plugin, std::string_view folder) {
  const std::filesystem::path named = std::filesystem::path(plugin).parent_path() / folder;
  std::error_code failure;
  const std::filesystem::path real = std::filesystem::canonical(named, failure);
  return (failure ? named : real) / "libiogate-gate.so";
}

}  // namespace

bool selects_by_cons_tres(const SlurmConf& slurm) {
  constexpr bool kIsDefault = std::string_view(IOGATE_SLURM_VERSION) >= "23.11";
  const std::string type = slurm.get("SelectType").text;
  return type.empty() ? kIsDefault : lower(type).ends_with("cons_tres");
}

bool has_wrapper(const SlurmConf& slurm) {
  const std::optional<std::string> path = find_plugin(slurm, "select_cons_tres.so");
  return path && built_for(*path) && selects_by_cons_tres(slurm);
}

bool loads_gate(const SlurmConf& slurm) {
  return lists_iogate(slurm, "BurstBufferType") || has_wrapper(slurm);
}

std::vector<Finding> inspect_plugins(const SlurmConf& slurm) {
  std::vector<Finding> findings;
  inspect_folders(slurm, findings);
  const std::optional<std::string> version = installed_slurm();
  std::set<std::string> libraries;
  const auto inspect = [&](std::string_view file, std::string_view library_folder) {
    const std::optional<std::string> path = find_plugin(slurm, file);
    findings.push_back(path ? inspect_release(*path, version) : missing_plugin(slurm, file));
    if (path) libraries.insert(library_of(*path, library_folder));
  };
  if (lists_iogate(slurm, "JobSubmitPlugins")) {
    inspect("job_submit_iogate.so", ".");
  } else {
    findings.push_back(
        {Level::kWarning, "JobSubmitPlugins lacks iogate: wrong tags are not refused"});
  }
  const bool burst_buffer = lists_iogate(slurm, "BurstBufferType");
  const bool wrapper = has_wrapper(slurm);
  if (burst_buffer) inspect("burst_buffer_iogate.so", ".");
  if (wrapper) inspect("select_cons_tres.so", "..");
  for (const std::string& library : libraries)
    findings.push_back(inspect_library(slurm, library, version));
  if (!burst_buffer && !wrapper) {
    findings.push_back({Level::kWarning,
                        "no job is held without BurstBufferType=burst_buffer/iogate "
                        "or the select wrapper first in PluginDir"});
  }
  if (burst_buffer && slurm.get("BurstBufferType").text.find(',') != std::string::npos) {
    findings.push_back(
        {Level::kError,
         slurm.get("BurstBufferType").origin +
             ": Slurm takes one burst-buffer plugin; use the select wrapper instead"});
  }
  return findings;
}

}  // namespace iogate
