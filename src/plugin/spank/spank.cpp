// The SPANK plugin. It adds two options to the commands that submit jobs, and does the rest in
// slurmstepd. Every hook succeeds.

#include <dlfcn.h>
#include <slurm/slurm.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "common/config/paths.hpp"
#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "node/step/guarded.hpp"
#include "node/step/step.hpp"

#pragma GCC visibility push(default)
extern "C" {
#include <slurm/spank.h>
// Without these the constants below would be private to this file.
extern const char plugin_name[], plugin_type[];
extern const unsigned int plugin_version, spank_plugin_version;
SPANK_PLUGIN(iogate, 1)
}
#pragma GCC visibility pop

namespace iogate::node {

// slurm_error() would print in the job's own output.
void log_problem(const char* context, const char* cause) noexcept {
  slurm_info("iogate: %s: %s", context, cause);
}

namespace {

static_assert(service::kBatchStep == SLURM_BATCH_SCRIPT);

/// Never destroyed: its thread may still run while the process exits.
Step* step = nullptr;

/// What the option io_weight needs.
struct IoWeight {
  WeightRange range;
  StepCgroups cgroups;
  /// So that a failure is logged once, and not for every task.
  bool has_failed = false;
};
IoWeight* io_weight = nullptr;

template <typename Value>
Value item(spank_t spank, spank_item_t which) {
  Value value{};
  if (spank_get_item(spank, which, &value) != ESPANK_SUCCESS) {
    throw Error("Slurm does not give item {}", static_cast<int>(which));
  }
  return value;
}

std::string name_of(std::uint32_t id) {
  if (id == SLURM_BATCH_SCRIPT) return "batch";
  return id == SLURM_INTERACTIVE_STEP ? "interactive" : std::to_string(id);
}

/// From the configuration that slurmstepd itself works with. SPANK has no call for it.
service::Trust slurm_trust() {
  const auto* conf = static_cast<const slurm_conf_t*>(dlsym(RTLD_DEFAULT, "slurm_conf"));
  if (conf == nullptr) return {};
  return {service::munge_socket_in(conf->authinfo != nullptr ? conf->authinfo : ""),
          {std::to_string(conf->slurm_user_id)}};
}

StepFacts facts_of(spank_t spank, std::uint32_t id) {
  StepFacts facts;
  facts.identity.job = item<std::uint32_t>(spank, S_JOB_ID);
  facts.identity.step = id;
  facts.identity.uid = item<uid_t>(spank, S_JOB_UID);
  facts.identity.node = facts.spool.node();
  facts.name = name_of(id);
  if (id != SLURM_BATCH_SCRIPT)
    facts.nodes = std::max(item<std::uint32_t>(spank, S_JOB_NNODES), 1U);
  // slurmstepd's own environment is slurmd's. The job's is reached only through spank_getenv().
  facts.site_file = iogate_conf_path();
  facts.trust = slurm_trust();
  return facts;
}

/// scrontab takes the options of plugins, and then sends none of them on.
int refuse_in_scrontab(int /*value*/, const char* /*argument*/, int /*is_remote*/) {
  if (std::string_view(program_invocation_short_name) != "scrontab") return 0;
  slurm_error("iogate: scrontab would lose this option; use --comment='IOWeight=...'");
  return -1;
}

/// Slurm passes their values on to slurmctld, where they are read and checked with the comment.
void register_options(spank_t spank) {
  struct Text {
    std::string name, argument, help;
  };
  // Slurm keeps the pointers.
  static auto* const texts = new std::array<Text, 2>{
      {{"io-weight", "WEIGHT", "How IO-bound the job is, from 0 to 1"},
       {"io-tags", "TAGS", "iogate's tags, such as 'IOStreams=1; StorageElement=se1'"}}};
  for (Text& text : *texts) {
    spank_option option{text.name.data(),  text.argument.data(), text.help.data(), 1, 0,
                        refuse_in_scrontab};
    if (spank_option_register(spank, &option) != ESPANK_SUCCESS)
      throw Error("Slurm does not take the option --{}", text.name);
  }
}

/// Or sbatch inside a job, or in salloc's shell, would take that job's options for its own.
void hide_options(spank_t spank) {
  for (const char* prefix : {"", "SLURM_SPANK_"}) {
    for (const char* name : {"weight", "tags"}) {
      const std::string variable = fmt::format("{}_SLURM_SPANK_OPTION_iogate_io_{}", prefix, name);
      if (spank_remote(spank) == 1) {
        spank_unsetenv(spank, variable.c_str());
      } else {
        unsetenv(variable.c_str());
      }
    }
  }
}

void begin_step(spank_t spank, int argc, char** argv) {
  if (spank_context() != S_CTX_REMOTE) return;
  const auto id = item<std::uint32_t>(spank, S_JOB_STEPID);
  if (id == SLURM_EXTERN_CONT) return;
  Options options;
  for (int i = 0; i < argc; ++i) guarded("plugstack.conf", [&] { read_option(argv[i], options); });
  if (options.io_weight) {
    io_weight =
        new IoWeight{*options.io_weight, {item<std::uint32_t>(spank, S_JOB_ID), name_of(id)}};
  }
  // Under contain_spank the hooks for tasks run in a child that exits, so the thread starts here.
  if (!options.service.empty()) step = new Step(facts_of(spank, id), std::move(options));
}

void set_io_weight(spank_t spank) {
  std::array<char, 32> text{};
  spank_getenv(spank, "IOGATE_WEIGHT", text.data(), text.size() - 1);
  const std::optional<double> weight = parse_number(text.data());
  if (io_weight == nullptr || !weight || std::exchange(io_weight->has_failed, true)) return;
  const auto task = item<pid_t>(spank, S_TASK_PID);
  const auto [light, heavy] = io_weight->range;
  const double value = std::lerp(light, heavy, std::clamp(*weight, 0.0, 1.0));
  io_weight->cgroups.locate(task);
  io_weight->cgroups.set_io_weight(task, static_cast<int>(std::lround(value)));
  io_weight->has_failed = false;
}

}  // namespace
}  // namespace iogate::node

using namespace iogate::node;  // NOLINT(google-build-using-namespace)

int slurm_spank_init(spank_t spank, int argc, char** argv) {
  if (spank_context() != S_CTX_SLURMD && spank_context() != S_CTX_JOB_SCRIPT)
    guarded("options", [&] { register_options(spank); });
  if (spank_context() == S_CTX_ALLOCATOR) guarded("options", [&] { hide_options(spank); });
  guarded("the job is not measured", [&] { begin_step(spank, argc, argv); });
  return ESPANK_SUCCESS;
}

int slurm_spank_user_init(spank_t spank, int /*argc*/, char** /*argv*/) {
  guarded("options", [&] { hide_options(spank); });
  return ESPANK_SUCCESS;
}

int slurm_spank_task_post_fork(spank_t spank, int /*argc*/, char** /*argv*/) {
  guarded("io_weight", [&] { set_io_weight(spank); });
  guarded("starting a task", [&] {
    if (step != nullptr) step->task_started(item<pid_t>(spank, S_TASK_PID));
  });
  return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
  guarded("ending a task", [&] {
    if (step != nullptr) step->task_ended(item<pid_t>(spank, S_TASK_PID));
  });
  return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
  guarded("ending the step", [] {
    if (io_weight != nullptr) io_weight->cgroups.clean_up();
    if (step == nullptr) return;
    (void)std::atexit([] { step->linger(); });
    step->end();
  });
  return ESPANK_SUCCESS;
}
