#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.hpp"
#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "monitor/sources/probe.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

struct Options {
  std::optional<std::string> slurm_conf;
  std::optional<std::string> config;
  bool offline = false;
  bool job = false;
  bool json = false;
};

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Finding finding_of(const Probe& probe) {
  if (!probe.problem.empty()) return {Level::kError, probe.name + " monitor: " + probe.problem};
  std::string text = probe.name + " monitor:";
  if (probe.load) text += fmt::format(" load {:.2f},", *probe.load);
  if (probe.throughput) text += fmt::format(" {:.1f} MB/s,", *probe.throughput / 1e6);
  if (probe.streams) text += fmt::format(" {:g} streams,", *probe.streams);
  text.pop_back();
  return {Level::kOk, text};
}

std::vector<Finding> examine(const Options& options) {
  std::vector<Finding> findings;
  const auto add = [&](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  const std::string slurm_path = options.slurm_conf.value_or(slurm_conf_path());
  std::optional<SlurmConf> slurm;
  Settings settings;
  try {
    if (options.slurm_conf || !variable("SLURM_CONF").empty() || exists(slurm_path)) {
      add(inspect_slurm_conf(slurm.emplace(slurm_path), slurm_path));
    } else {
      slurm = SlurmConf::from_controller(run_slurm({"scontrol", "show", "config"}));
    }
    add(inspect_plugins(*slurm));
    settings = slurm->settings();
    add({{Level::kOk, fmt::format("{}: mode {}, low {:g}, high {:g}", slurm->path(),
                                  name_of(settings.mode), settings.low, settings.high)}});
  } catch (const Error& error) {
    add({{Level::kError, error.what()}});
  }
  try {
    const std::string path = options.config.value_or(iogate_conf_path(slurm_path));
    if (!options.config && slurm && !is_controller(*slurm) && !exists(path)) {
      add({{Level::kWarning, fmt::format("there is no {}, so commands and jobs here know none of "
                                         "the site's rules; copy it from the controller",
                                         path)}});
      return findings;
    }
    const Config config = load_config(path, settings);
    add({{Level::kOk, path + " is valid"}});
    if (slurm) add(inspect_settings(*slurm, config));
    if (slurm) add(inspect_job_service(*slurm, config));
    if (options.offline) {
      for (const Probe& probe : probe_selectors(config)) add({finding_of(probe)});
      return findings;
    }
    if (slurm) add(probe_job_service(*slurm, config));
    add(probe_coverage(config));
    if (options.job) add({try_job(config)});
    for (const Probe& probe : probe_monitors(config)) {
      findings.push_back(finding_of(probe));
      if (!probe.warning.empty())
        add({{Level::kWarning, probe.name + " monitor: " + probe.warning}});
    }
  } catch (const Error& error) {
    add({{Level::kError, error.what()}});
  }
  return findings;
}

int check(const Options& options) {
  constexpr std::array kLevels{"ok", "warning", "error"};
  if (options.job && options.offline) throw UsageError{"--job cannot go with --offline"};
  const std::vector<Finding> findings = examine(options);
  const bool passed = std::none_of(findings.begin(), findings.end(),
                                   [](const Finding& f) { return f.level == Level::kError; });
  Json list = Json::array();
  for (const Finding& finding : findings) {
    const char* level = kLevels.at(static_cast<std::size_t>(finding.level));
    list.push(Json::object({{"level", level}, {"message", finding.message}}));
    if (!options.json) fmt::print("{:<8} {}\n", level, finding.message);
  }
  if (options.json) fmt::print("{}\n", Json::object({{"ok", passed}, {"findings", list}}).dump(2));
  return passed ? 0 : 1;
}

const Subcommand kCheck(
    "check", "Validate the configuration and try each monitor once", [](Command command) {
      const auto options = std::make_shared<Options>();
      command.option("--slurm-conf", options->slurm_conf, "slurm.conf, if not the usual one");
      command.option("--config", options->config, "iogate.conf, if not the one beside slurm.conf");
      command.flag("--offline", options->offline, "Do not try the monitors");
      command.flag("--job", options->job, "Run one small job, and see that its node reports it");
      command.flag("--json", options->json, "Print JSON");
      command.run([options] { return check(*options); });
    });

}  // namespace
}  // namespace iogate
