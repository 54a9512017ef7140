#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/util/error.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

/// Slurm keeps only a key's last line, and the usual way to add iogate is a new line.
void find_lost_items(const SlurmConf& slurm, const char* key, char separator,
                     std::vector<Finding>& findings) {
  const SlurmConf::Value last = slurm.get(key);
  const std::string kept = separator + lower(last.text) + separator;
  for (const SlurmConf::Value& earlier : slurm.all(key)) {
    if (lower(earlier.text + last.text).find("iogate") == std::string::npos) continue;
    std::vector<std::string> lost;
    for (const std::string_view item : split(earlier.text, separator)) {
      if (!item.empty() && kept.find(separator + lower(item) + separator) == std::string::npos)
        lost.emplace_back(item);
    }
    if (lost.empty()) continue;
    findings.push_back(
        {Level::kWarning,
         fmt::format("{}: this {} replaces that of {}, so {} no longer applies; join the two lines",
                     last.origin, key, earlier.origin, printable(join(lost, ", "), 300))});
  }
}

}  // namespace

bool is_controller(const SlurmConf& slurm) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::ranges::any_of(slurm.controllers(), [&](const std::string& name) {
    return name == "localhost" ||
           iequals(split(name, '.').front(), split(host.data(), '.').front());
  });
}

std::optional<Finding> ask_slurm_parser(const std::string& path) {
  constexpr int kNotFound = 127;
  ProcessResult result;
  // This command reads the whole file, and asks no daemon.
  const std::string problem = failure_of([&] {
    result = run_process({"env", "SLURM_CONF=" + path, "scontrol", "show", "hostnames", "a"},
                         {.input = ""});
  });
  if (!problem.empty() || result.status == kNotFound)
    return Finding{Level::kWarning, "cannot run scontrol, so Slurm has not judged " + path};
  std::vector<std::string> causes;
  for (std::string_view line : split(trim(result.err), '\n')) {
    if (line.starts_with("scontrol: ")) line.remove_prefix(line.find(' ') + 1);
    causes.push_back(printable(line, 300));
  }
  if (result.status == 0) return std::nullopt;
  return Finding{Level::kError, fmt::format("Slurm refuses {}: {}", path, join(causes, "; "))};
}

std::vector<Finding> inspect_slurm_conf(const SlurmConf& slurm, const std::string& path) {
  std::vector<Finding> findings;
  if (const std::optional<Finding> verdict = ask_slurm_parser(path)) findings.push_back(*verdict);
  for (const char* key : {"SchedulerParameters", "JobSubmitPlugins", "BurstBufferType"})
    find_lost_items(slurm, key, ',', findings);
  find_lost_items(slurm, "PluginDir", ':', findings);
  return findings;
}

}  // namespace iogate
