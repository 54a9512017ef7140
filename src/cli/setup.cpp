// "iogate setup": puts iogate into Slurm's configuration, and takes it out again. The diff goes to
// standard output, and all that is for people to standard error.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "cli/command.hpp"
#include "cli/script.hpp"
#include "common/config/paths.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "tools/setup/next_steps.hpp"
#include "tools/setup/plan.hpp"
#include "tools/setup/state_folder.hpp"
#include "tools/setup/trial.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using setup::Draft;

constexpr std::size_t kMaxMountTableBytes = std::size_t{64} << 20;

struct Options {
  bool apply = false;
  bool undo = false;
  bool enforce = false;
  bool brake = false;
  std::optional<std::string> service;
  std::optional<std::string> state_dir;
};

setup::Wishes wishes_in(const Options& options) {
  if (options.undo && (options.apply || options.enforce || options.brake))
    throw UsageError{
        "--undo takes back everything, and goes without --apply, --enforce or --brake"};
  setup::Wishes wishes{
      .enforce = options.enforce, .brake = options.brake, .state_dir = options.state_dir};
  if (options.service) {
    const std::string problem =
        failure_of([&] { wishes.service = parse_addresses(*options.service); });
    if (!problem.empty()) throw UsageError{"--service: " + problem};
  }
  if (const auto& path = options.state_dir;
      path && (!path->starts_with('/') || path->find('\\') != std::string::npos ||
               *path != printable(*path, path->size())))
    throw UsageError{"--state-dir must be an absolute path, without control characters or '\\'"};
  return wishes;
}

void say(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "{}\n", note);
}

/// It is written out at once, so that a terminal shows it before what follows on standard error.
void show(const std::string& diff) {
  if (!write_all(STDOUT_FILENO, diff)) throw Error("cannot write the output: {}", errno_text());
}

/// Jobs run without the folder, so a failure to make it stops nothing.
void provide_state_folder(const SlurmConf& slurm, setup::Plan& plan) {
  const std::string& folder = plan.config.state_dir;
  try {
    setup::make_state_folder(plan.config, service::slurm_access(slurm).slurm_user);
    plan.run.made_folder = folder;
    plan.notes.push_back(fmt::format("Made the folder {}.", folder));
  } catch (const Error& error) {
    plan.notes.push_back(fmt::format("StateDir is missing: {}. Run setup as root.", error.what()));
  }
}

void apply(Draft& draft, const SlurmConf& slurm, setup::Plan& plan) {
  const std::string journal = setup::journal_path(slurm.path());
  std::vector<setup::Run> runs = setup::read_journal(draft, journal);
  if (setup::lacks_state_folder(plan.config)) provide_state_folder(slurm, plan);
  if (plan.run.files.empty()) return;
  runs.push_back(plan.run);
  setup::write_journal(draft, journal, runs);
  try {
    draft.commit();
  } catch (const Error&) {
    if (!plan.run.made_folder.empty()) rmdir(plan.run.made_folder.c_str());
    throw;
  }
}

int set_up(const SlurmConf& slurm, const setup::Wishes& wishes, bool is_applying) {
  setup::require_accepted(slurm.path());
  Draft draft;
  // Files are written in the order of first use. After a crash, the journal must cover the others.
  if (is_applying) draft.file(setup::journal_path(slurm.path()));
  const setup::Host host{
      relocated(IOGATE_PLUGINDIR),
      traffic::MountTable(read_file("/proc/self/mountinfo", kMaxMountTableBytes))};
  setup::Plan plan = setup::plan_setup(draft, slurm, host, wishes);
  setup::require_accepted(draft, slurm.path());
  setup::require_working_gate(draft, slurm.path());

  const std::vector<Draft::File> changes = draft.changes();
  show(draft.diff());
  if (is_applying) {
    apply(draft, slurm, plan);
  } else if (setup::lacks_state_folder(plan.config)) {
    plan.notes.push_back(fmt::format("--apply makes the folder {}.", plan.config.state_dir));
  }

  if (!is_controller(slurm)) say({"slurm.conf does not name this host as a controller."});
  say(plan.notes);
  say(setup::state_folder_notes(plan.config, service::slurm_access(slurm).slurm_user));
  const std::string_view mode = name_of(plan.config.settings.mode);
  if (changes.empty()) {
    fmt::print(stderr, "The files need no change. The mode is {}.\n", mode);
    return 0;
  }
  fmt::print(stderr, "{} The mode is {}. Then:\n{}",
             is_applying ? "The files are changed, and \"iogate setup --undo\" restores them."
                         : "Nothing is changed yet. Add --apply to make these changes.",
             mode, setup::steps_after_setup(slurm, changes, plan));
  return 0;
}

int undo(const SlurmConf& slurm) {
  Draft draft;
  const std::string journal = setup::journal_path(slurm.path());
  const std::vector<setup::Run> runs = setup::read_journal(draft, journal);
  if (runs.empty()) {
    fmt::print(stderr, "There is nothing to undo: {} lists no change by --apply.\n", journal);
    return 0;
  }
  std::vector<std::string> notes = setup::plan_undo(draft, slurm, runs);
  setup::require_accepted(draft, slurm.path());
  const std::vector<Draft::File> changes = draft.changes();
  show(draft.diff());
  setup::write_journal(draft, journal, {});
  draft.commit();
  for (const setup::Run& run : runs) {
    if (!run.made_folder.empty() && rmdir(run.made_folder.c_str()) != 0 && errno != ENOENT)
      notes.push_back(fmt::format("The folder {} stays: {}.", run.made_folder, errno_text()));
  }
  say(notes);
  fmt::print(stderr, "The changes of setup are taken back. Then:\n{}",
             setup::steps_after_undo(slurm, changes));
  return 0;
}

int run_setup(const Options& options) {
  const setup::Wishes wishes = wishes_in(options);
  const std::string path = slurm_conf_path();
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  if (iogate_conf_path(path) != folder + "iogate.conf")
    throw Error("{} is a configless host's copy; run setup on the controller", path);
  // A second setup waits. Where the folder cannot be locked, Draft still notices its changes.
  const Descriptor lock(open((folder + ".").c_str(), O_RDONLY | O_CLOEXEC));
  flock(lock.get(), LOCK_EX);
  const SlurmConf slurm(path);
  return options.undo ? undo(slurm) : set_up(slurm, wishes, options.apply);
}

const Subcommand kSetup(
    "setup", "Show or make the changes that put iogate into Slurm", [](Command command) {
      const auto options = std::make_shared<Options>();
      command.flag("--apply", options->apply, "Make the changes, and not only print them");
      command.flag("--undo", options->undo, "Take back what --apply wrote");
      command.flag("--enforce", options->enforce, "Hold jobs, and not only observe");
      command.flag("--brake", options->brake, "Let running jobs be paused too");
      command.option("--service", options->service,
                     "The job service's HOST:PORT, if not port 7700 of each controller");
      command.option("--state-dir", options->state_dir, "StateDir, if not /var/lib/iogate");
      command.run([options] { return run_setup(*options); });
    });

}  // namespace
}  // namespace iogate
