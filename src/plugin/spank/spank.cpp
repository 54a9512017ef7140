// The SPANK plugin. It works only in slurmstepd, and every hook succeeds.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "plugin/slurm_public.hpp"
#include "plugin/spank/meter.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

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
namespace {

constexpr Seconds kShortestGap{0.05};
constexpr Seconds kLongestGap{5};
/// Samples lie this share of the step's age apart, and take at most this share of a CPU.
constexpr double kGapPerAge = 0.02;
constexpr double kCpuShare = 0.005;
/// How long an ending step waits for a sample in progress, which a stuck process can hold up.
constexpr std::chrono::milliseconds kSampleWait{500};
/// How long slurmstepd stays for its report, once Slurm has finished with the step.
constexpr Seconds kLinger{20};

/// The cgroup IO weights of jobs that weigh 0 and 1.
struct WeightRange {
  double light = 50;
  double heavy = 500;
};

struct Options {
  std::optional<WeightRange> io_weight;
  bool sockets = true;
};

WeightRange read_range(std::string_view text) {
  const auto is_valid = [](std::string_view part) {
    return parse_number(part) >= 10 && parse_number(part) <= 1000;
  };
  const std::vector<std::string_view> ends = split(text, ':');
  if (ends.size() != 2 || !is_valid(ends[0]) || !is_valid(ends[1])) {
    throw Error("io_weight={} is not two numbers from 10 to 1000, such as 50:500", printable(text));
  }
  return {parse_number(ends[0]).value_or(0), parse_number(ends[1]).value_or(0)};
}

void read_option(std::string_view word, Options& options) {
  constexpr std::string_view kRange = "io_weight=";
  if (iequals(word, "no_sockets")) {
    options.sockets = false;
  } else if (iequals(word, "io_weight")) {
    options.io_weight.emplace();
  } else if (istarts_with(word, kRange)) {
    options.io_weight = read_range(word.substr(kRange.size()));
  } else {
    throw Error("'{}' is unknown; the options are io_weight and no_sockets", printable(word));
  }
}

/// The one exception barrier. slurm_error() would print in the job's own output.
template <typename Action>
int guarded(const char* context, Action action) noexcept {
  try {
    action();
  } catch (const std::exception& failure) {
    slurm_info("iogate: %s: %s", context, failure.what());
  }
  return ESPANK_SUCCESS;
}

template <typename Value>
Value item(spank_t spank, spank_item_t which) {
  Value value{};
  if (spank_get_item(spank, which, &value) != ESPANK_SUCCESS) {
    throw Error("Slurm does not give item {}", static_cast<int>(which));
  }
  return value;
}

Seconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The report rides on the question when the job will start. Unlike an update, that question cannot
/// change the job, takes only read locks, and is still heard after the job has ended.
void send_report(std::uint32_t job, const StepReport& report) {
  std::string name = "iogate-usage";
  std::string text = encode_report(report);
  job_desc_msg_t request;
  slurm_init_job_desc_msg(&request);
  job_id_of(request) = job;
  request.name = name.data();
  request.script = text.data();
  request.user_id = geteuid();
  request.group_id = getegid();
  // Slurm has no public call that frees an answer, and the process is about to end.
  will_run_response_msg_t* answer = nullptr;
  const bool refused = slurm_job_will_run2(&request, &answer) != SLURM_SUCCESS;
  const int cause = errno;
  if (refused && cause == ESLURM_ALREADY_DONE) return;
  const bool unheard = !refused || cause == ESLURM_DISABLED;
  throw Error("{}", unheard ? "slurmctld has not loaded job_submit/iogate" : slurm_strerror(cause));
}

/// One thread samples the step and then sends its report, so that Slurm waits for neither.
class Step {
 public:
  Step(std::uint32_t job, std::uint32_t id, std::uint32_t nodes, const Options& options)
      : job_(job),
        batch_(id == SLURM_BATCH_SCRIPT),
        nodes_(batch_ ? 1 : std::max(nodes, 1U)),
        io_weight_(options.io_weight),
        // Between the nodes of one step, TCP carries MPI.
        meter_({job, name_of(id)}, options.sockets && nodes_ == 1) {}

  void start() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    guarded("the job is not measured", [this] { std::thread(&Step::run, this).detach(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void task_started(pid_t task, std::optional<double> weight) {
    const std::unique_lock lock(meter_mutex_, kSampleWait);
    if (!lock) return;
    meter_.add_task(task);
    measuring_ = true;
    // It is put back on success, so that a failure is logged once and not for every task.
    const std::optional<WeightRange> range = std::exchange(io_weight_, std::nullopt);
    if (!range || !weight) return;
    const auto [light, heavy] = *range;
    const double value = std::lerp(light, heavy, std::clamp(*weight, 0.0, 1.0));
    meter_.cgroups().set_io_weight(task, static_cast<int>(std::lround(value)));
    io_weight_ = range;
  }

  /// Slurm removes the cgroups soon after the last task.
  void task_ended(pid_t task) {
    const std::unique_lock lock(meter_mutex_, kSampleWait);
    if (!lock || !meter_.remove_task(task)) return;
    meter_.sample();
    measuring_ = false;
  }

  void end() {
    set_stage(Stage::kEnded);
    const std::unique_lock lock(meter_mutex_, kSampleWait);
    if (lock) meter_.cgroups().clean_up();
  }

  void linger() {
    std::unique_lock lock(stage_mutex_);
    alarm_.wait_for(lock, kLinger, [this] { return stage_ == Stage::kReported; });
  }

 private:
  enum class Stage { kRunning, kEnded, kReported };

  static std::string name_of(std::uint32_t id) {
    if (id == SLURM_BATCH_SCRIPT) return "batch";
    return id == SLURM_INTERACTIVE_STEP ? "interactive" : std::to_string(id);
  }

  void set_stage(Stage stage) {
    const std::lock_guard lock(stage_mutex_);
    stage_ = stage;
    alarm_.notify_all();
  }

  bool ends_within(Seconds time) {
    std::unique_lock lock(stage_mutex_);
    return alarm_.wait_for(lock, time, [this] { return stage_ != Stage::kRunning; });
  }

  void run() {
    const Time began = steady_now();
    for (Seconds gap = kShortestGap; !ends_within(gap);) {
      const Seconds cpu_before = thread_cpu_time();
      guarded("a sample is lost", [this] {
        const std::lock_guard lock(meter_mutex_);
        if (measuring_) meter_.sample();
      });
      gap = std::max(std::clamp((steady_now() - began) * kGapPerAge, kShortestGap, kLongestGap),
                     (thread_cpu_time() - cpu_before) / kCpuShare);
    }
    guarded("the measurement is lost", [this] { report(); });
    set_stage(Stage::kReported);
  }

  void report() {
    std::unique_lock lock(meter_mutex_);
    StepReport report{meter_.result(), batch_};
    lock.unlock();
    report.used.wait_seconds.value /= nodes_;
    if (report.used.wall > Seconds(0)) send_report(job_, report);
  }

  const std::uint32_t job_;
  const bool batch_;
  const std::uint32_t nodes_;
  std::optional<WeightRange> io_weight_;

  std::timed_mutex meter_mutex_;
  Meter meter_;
  bool measuring_ = false;

  std::mutex stage_mutex_;
  std::condition_variable alarm_;
  Stage stage_ = Stage::kRunning;
};

/// Never destroyed: its thread may still run while the process exits.
Step* step = nullptr;

void begin_step(spank_t spank, int argc, char** argv) {
  if (spank_context() != S_CTX_REMOTE) return;
  const auto id = item<std::uint32_t>(spank, S_JOB_STEPID);
  if (id == SLURM_EXTERN_CONT) return;
  Options options;
  for (int i = 0; i < argc; ++i) guarded("plugstack.conf", [&] { read_option(argv[i], options); });
  step = new Step(item<std::uint32_t>(spank, S_JOB_ID), id,
                  item<std::uint32_t>(spank, S_JOB_NNODES), options);
  step->start();
}

std::optional<double> weight_of(spank_t spank) {
  std::array<char, 32> text{};
  spank_getenv(spank, "IOGATE_WEIGHT", text.data(), text.size() - 1);
  return parse_number(text.data());
}

}  // namespace
}  // namespace iogate::node

using namespace iogate::node;  // NOLINT(google-build-using-namespace)

int slurm_spank_init(spank_t spank, int argc, char** argv) {
  return guarded("the job is not measured", [&] { begin_step(spank, argc, argv); });
}

int slurm_spank_task_post_fork(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded("starting a task", [&] {
    if (step != nullptr) step->task_started(item<pid_t>(spank, S_TASK_PID), weight_of(spank));
  });
}

int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded("ending a task", [&] {
    if (step != nullptr) step->task_ended(item<pid_t>(spank, S_TASK_PID));
  });
}

int slurm_spank_exit(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
  return guarded("ending the step", [] {
    if (step == nullptr) return;
    (void)std::atexit([] { step->linger(); });
    step->end();
  });
}
