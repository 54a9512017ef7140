#include "usage/audit.hpp"

#include <unistd.h>

#include <cerrno>
#include <memory>

#include "cli/command.hpp"
#include "config/locate.hpp"
#include "usage/store_file.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

struct Options {
  std::optional<std::string> config;
  std::optional<std::string> vo;
  int top = 10;
  bool jobs = false;
  bool json = false;
};

int run(const Options& options) {
  if (options.top < 0) throw UsageError{"--top must not be negative"};
  const Config config = load_site_config(options.config);
  const std::string path = usage_path(config.state_dir);
  if (access(config.state_dir.c_str(), F_OK) != 0) {
    throw Error("there is no folder {}; run this on the controller", config.state_dir);
  }
  if (access(path.c_str(), R_OK) != 0 && errno == EACCES) {
    throw Error("{} names other users' jobs: only root, SlurmUser and its group may read it", path);
  }
  UsageStore store = load_usage(path);
  store.forget_before(wall_now() - config.learn.max_age);
  const Json report =
      audit(store, config, {options.vo, static_cast<std::size_t>(options.top), options.jobs});
  if (options.json) {
    fmt::print("{}\n", report.dump(2));
  } else if (store.classes().empty()) {
    fmt::print(
        "No job has been measured. The nodes need spank_iogate.so in plugstack.conf, and a plugin\n"
        "before iogate in JobSubmitPlugins must let their reports pass. slurmd logs lost ones.\n");
  } else if (report["vos"].items().empty()) {
    fmt::print("No job of VO {} has been measured.\n", printable(options.vo.value_or("")));
  } else {
    fmt::print("{}", audit_text(report));
  }
  return 0;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--vo", options->vo, "Only this VO");
  command.option("--top", options->top, "How many top consumers to list (default 10)");
  command.flag("--jobs", options->jobs, "List the remembered jobs too");
  command.option("--config", options->config, "iogate.conf (default: beside slurm.conf)");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return run(*options); });
}

const Subcommand kAudit("audit", "Compare jobs' declared weights with measured ones", define);

}  // namespace
}  // namespace iogate
