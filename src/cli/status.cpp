#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "cli/command.hpp"
#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/gate_status.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

struct Options {
  bool json = false;
  bool watch = false;
  double interval = 2;
};

std::string details(const ResourceStatus& resource, Mode mode) {
  std::string text;
  if (const std::string slowed = describe(resource.slowdowns.value_or(Slowdowns{}));
      !slowed.empty())
    text += fmt::format("{}: {}\n", resource.name, slowed);
  if (!resource.note.empty()) text += fmt::format("{}: {}\n", resource.name, resource.note);
  if (resource.paused_steps > 0) {
    text += fmt::format("{}: the brake {} {}; iogate top shows whose\n", resource.name,
                        mode == Mode::kObserve ? "would pause" : "is pausing",
                        counted(resource.paused_steps, "job step"));
  }
  std::vector<std::string> parts;
  for (const auto& [cause, count] : resource.causes)
    parts.push_back(fmt::format("{} {}", cause, count));
  if (!parts.empty())
    text += fmt::format("{}: held by cause: {}\n", resource.name, join(parts, ", "));
  if (resource.usage.would_hold > 0) {
    text += fmt::format("{}: {} starts would have been held\n", resource.name,
                        resource.usage.would_hold);
  }
  if (resource.vos.size() < 2) return text;
  for (const VoStatus& vo : resource.vos) {
    text += fmt::format("{}: VO {} uses {:g} slots, {} held\n", resource.name, vo.name,
                        vo.slots_used, vo.held);
  }
  return text;
}

std::string table(const Status& status) {
  std::string text;
  if (!status.problem.empty()) text += fmt::format("Problem: {}\n", status.problem);
  for (const std::string& warning : status.warnings) text += fmt::format("Warning: {}\n", warning);
  if (status.mode == Mode::kOff) text += "Mode off: jobs are neither counted nor held.\n";
  if (status.mode == Mode::kObserve) text += "Mode observe: HELD counts jobs that would be held.\n";
  std::size_t width = 4;
  for (const ResourceStatus& resource : status.resources)
    width = std::max(width, resource.name.size());
  constexpr const char* kRow = "{:<{}}  {:<10} {:>6} {:>8} {:>8} {:>8} {:>7}\n";
  text += fmt::format(kRow, "NAME", width, "STATE", "LOAD", "SLOTS", "USED", "RUNNING", "HELD");
  std::string notes;
  for (const ResourceStatus& resource : status.resources) {
    const Usage& usage = resource.usage;
    text += fmt::format(kRow, resource.name, width, resource.shown_state(),
                        resource.load ? fmt::format("{:.2f}", *resource.load) : "-",
                        fmt::format("{:.1f}", usage.slots), fmt::format("{:.1f}", usage.slots_used),
                        usage.running, usage.held);
    notes += details(resource, status.mode);
  }
  if (status.nodes) notes += describe(*status.nodes) + '\n';
  return notes.empty() ? text : text + '\n' + notes;
}

std::string render(const Options& options) {
  Status status = fetch_status();
  // A submit host may lack these files.
  failure_of([&] {
    const std::string problem =
        learning_problem(SlurmConf(slurm_conf_path()), load_config(iogate_conf_path(), {}));
    if (!problem.empty()) status.warnings.push_back(problem);
  });
  return options.json ? to_json(status).dump(options.watch ? 0 : 2) + '\n' : table(status);
}

int status(const Options& options) {
  if (options.interval < 0.1 || options.interval > 86400)
    throw UsageError{"--interval must be from 0.1 to 86400 seconds"};
  if (!options.watch) {
    fmt::print("{}", render(options));
    return 0;
  }
  const bool redraws = !options.json && isatty(STDOUT_FILENO) != 0;
  do {
    try {
      const std::string text = render(options);
      fmt::print("{}{}{}", redraws ? "\033[H\033[J" : "", text,
                 redraws || options.json ? "" : "\n");
    } catch (const Error& error) {
      // The controller may only be restarting.
      fmt::print(stderr, "iogate: {}\n", error.what());
    }
    if (std::fflush(stdout) != 0) return 1;
    std::this_thread::sleep_for(Seconds(options.interval));
  } while (true);
}

const Subcommand kStatus(
    "status", "Show each SE's load, budget and held jobs", [](Command command) {
      const auto options = std::make_shared<Options>();
      command.flag("--json", options->json, "Print JSON; with --watch, one document a line");
      command.flag("-w,--watch", options->watch, "Repeat until interrupted");
      command.option("--interval", options->interval, "Seconds between repeats (default 2)");
      command.run([options] { return status(*options); });
    });

}  // namespace
}  // namespace iogate
