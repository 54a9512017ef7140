#include "plugin/spank/step.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>
#include <utility>

#include "common/service/pause_limits.hpp"
#include "common/util/text.hpp"
#include "node/traffic/sampling.hpp"
#include "plugin/spank/final_report.hpp"
#include "plugin/spank/guarded.hpp"

namespace iogate::node {
namespace {

/// How long Slurm's threads wait for a sample in progress, which a stuck process can hold up.
constexpr std::chrono::milliseconds kSampleWait{500};
/// How long slurmstepd stays for its reports, once Slurm has finished with the step.
constexpr Seconds kLinger{20};
/// How long the addresses of the names in Hosts stand.
constexpr Seconds kMapLife{300};
/// How often the node's steps are counted.
constexpr int kSamplesPerCount = 8;

Seconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Peers peers_of(const StepFacts& facts, const Options& options) {
  if (!options.sockets) return Peers::kNone;
  // Between the nodes of one step, TCP carries MPI.
  return facts.nodes > 1 ? Peers::kNamedInHosts : Peers::kAll;
}

/// Null if the node has all that the brake needs.
const char* lack_for_brake(const StepCgroups& cgroups) {
  if (!BrakeProcess::is_installed()) return "iogate-brake is not installed beside the plugin";
  if (cgroups.has_cpu_controller()) return nullptr;
  return "it has no cgroup with the cpu controller; cgroup v2 needs proctrack/cgroup";
}

/// slurmstepd's error output is the job's, and may be a file on storage that hangs.
void tell_owner(const service::Notice& notice) {
  guarded("the job's owner is not told", [&] {
    std::thread([line = "iogate: " + printable(notice.text, service::kMaxText) + '\n'] {
      write_all(STDERR_FILENO, line);
    }).detach();
  });
}

}  // namespace

Step::Step(StepFacts facts, Options options)
    : facts_(std::move(facts)),
      options_(std::move(options)),
      meter_({facts_.identity.job, facts_.name}, peers_of(facts_, options_)),
      io_weight_(options_.io_weight) {}

void Step::task_started(pid_t task, std::optional<double> weight) {
  const std::unique_lock lock(meter_mutex_, kSampleWait);
  if (!lock) return;
  meter_.add_task(task);
  if (!std::exchange(started_, true)) start_thread();
  // It is put back on success, so that a failure is logged once and not for every task.
  const std::optional<WeightRange> range = std::exchange(io_weight_, std::nullopt);
  if (!range || !weight) return;
  const auto [light, heavy] = *range;
  const double value = std::lerp(light, heavy, std::clamp(*weight, 0.0, 1.0));
  meter_.cgroups().set_io_weight(task, static_cast<int>(std::lround(value)));
  io_weight_ = range;
}

void Step::task_ended(pid_t task) {
  std::unique_lock lock(meter_mutex_, kSampleWait);
  if (!lock) return;
  meter_.remove_task(task);
  const bool was_last = !meter_.has_tasks();
  lock.unlock();
  // Slurm now ends what is left in the step's cgroups, and removes them.
  if (was_last) pauser_.stop();
}

void Step::end() {
  pauser_.stop();
  set_stage(Stage::kEnded);
  const std::unique_lock lock(meter_mutex_, kSampleWait);
  if (lock) meter_.cgroups().clean_up();
}

void Step::linger() {
  std::unique_lock lock(stage_mutex_);
  alarm_.wait_for(lock, kLinger, [this] { return !stage_ || stage_ == Stage::kReported; });
}

/// By now Slurm has forked every task, so none can inherit a lock that the thread holds.
void Step::start_thread() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  guarded("the job is not measured", [this] {
    const std::lock_guard lock(stage_mutex_);
    std::thread(&Step::run, this).detach();
    stage_ = Stage::kRunning;
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Step::set_stage(Stage stage) {
  const std::lock_guard lock(stage_mutex_);
  if (stage_) stage_ = stage;
  alarm_.notify_all();
}

bool Step::ends_by(Time time) {
  std::unique_lock lock(stage_mutex_);
  alarm_.wait_for(lock, time - steady_now(),
                  [this] { return stage_ != Stage::kRunning || has_news_ || wants_sample_; });
  return stage_ != Stage::kRunning;
}

void Step::catch_up() {
  const bool lacks_group = pauser_.state().lacks_group;
  const std::lock_guard lock(stage_mutex_);
  wants_sample_ = has_missed_sample_ || lacks_group;
  alarm_.notify_all();
}

void Step::run() {
  // Threads that it starts inherit the name, so "top -H" shows all that measuring costs.
  pthread_setname_np(pthread_self(), "iogate-measure");
  guarded("iogate.conf is ignored", [this] { site_ = read_site_file(facts_.site_file); });
  guarded("the job service gets no reports", [this] { connect(); });
  guarded("the job is no longer measured", [this] { watch(); });
  guarded("the last live report is lost", [this] {
    pauser_.stop();
    std::unique_lock lock(stage_mutex_);
    alarm_.wait(lock, [this] { return stage_ != Stage::kRunning; });
    lock.unlock();
    if (live_) report_live(true);
  });
  guarded("the measurement is lost", [this] { report_to_controller(); });
  if (live_) live_->finish();
  set_stage(Stage::kReported);
}

void Step::connect() {
  if (options_.service.empty()) return;
  service::Trust trust = facts_.trust;
  trust.users.push_back(options_.monitor_user.value_or(site_.monitor_user));
  const auto on_braking = [this](const service::Braking& braking) {
    const std::lock_guard lock(stage_mutex_);
    if (std::exchange(braking_, braking.storage) == braking.storage) return;
    has_news_ = true;
    alarm_.notify_all();
  };
  const auto on_pause = [this](const service::Pause& order) {
    pauser_.order(order.length);
    if (pauser_.state().lacks_group) catch_up();
  };
  live_.emplace(options_.service, trust, facts_.identity,
                service::Reporter::Orders{on_braking, on_pause, tell_owner});
}

void Step::watch() {
  const Time began = steady_now();
  std::minstd_rand random(getpid());
  traffic::SamplingState state;
  update_map();
  for (int round = 0;; ++round) {
    const Time sampled = steady_now();
    state.age = sampled - began;
    if (live_) state.report_interval = live_->interval();
    state.braking_gap.reset();
    if (live_ && !braked_streams_.empty())
      state.braking_gap = service::braking_sample_gap(live_->interval());
    // At uneven times, samples cannot fall in step with the job's own rhythm.
    const Seconds gap = sampling_gap(state) * std::uniform_real_distribution(0.7, 1.3)(random);
    const bool for_report = live_ && round > 0 && live_->due() < sampled + 1.5 * gap;
    const Time earliest = sampled + traffic::shortest_gap(state);
    if (wait_and_report(std::max(for_report ? live_->due() : sampled + gap, earliest))) return;

    update_map();
    const Seconds cpu_before = thread_cpu_time();
    if (round % kSamplesPerCount == 0) state.steps = facts_.spool.count_steps();
    const bool has_news = sample();
    if (live_ && (has_news || steady_now() >= live_->due())) report_live(false);
    state.charge(thread_cpu_time() - cpu_before, steady_now() - sampled);
  }
}

bool Step::sample() {
  const Pauser::State pauses = pauser_.state();
  std::unique_lock stage_lock(stage_mutex_);
  const bool has_news = std::exchange(has_news_, false);
  wants_sample_ = false;
  has_missed_sample_ = pauses.hides_step;
  const std::vector<std::string> braking = braking_;
  stage_lock.unlock();
  std::vector<long> streams(braking.size());
  const bool could_be_paused = can_be_paused_;
  guarded("a sample is lost", [&] {
    const std::lock_guard lock(meter_mutex_);
    if (pauses.hides_step) {
      meter_.repeat_sample();
    } else {
      meter_.sample(pauses.total - std::exchange(paused_for_, pauses.total));
    }
    if (!live_) return;
    for (const service::Traffic& traffic : meter_.traffic()) {
      const auto found = std::ranges::find(braking, traffic.storage);
      if (found != braking.end())
        streams[found - braking.begin()] = std::lround(traffic.streams_now);
    }
    const char* lack = lack_for_brake(meter_.cgroups());
    if (lack != nullptr && !braking.empty() && !std::exchange(has_logged_lack_, true))
      log_problem("the step cannot be paused", lack);
    can_be_paused_ =
        lack == nullptr && !pauses.has_failed && !lacks_cpu_group_ && !meter_.has_terminal();
    if (can_be_paused_ && pauses.is_in_use) prepare_pauses();
  });
  return std::exchange(braked_streams_, streams) != streams || has_news ||
         can_be_paused_ != could_be_paused;
}

/// A step that is never paused stays in the cgroups that Slurm has given it.
void Step::prepare_pauses() {
  const std::vector<pid_t> processes = meter_.processes();
  if (processes.empty()) return;
  // It is put back on success, so that a failure is logged once.
  lacks_cpu_group_ = true;
  pauser_.use(meter_.cgroups().cpu_group(processes));
  lacks_cpu_group_ = false;
}

/// Returns whether the step has ended. A step that is too costly to sample for every report repeats
/// its figures meanwhile, so that the service does not take it for dead.
bool Step::wait_and_report(Time until) {
  while (live_ && std::max(live_->due(), steady_now()) + live_->interval() / 2 < until) {
    if (ends_by(live_->due())) return true;
    if (steady_now() < live_->due()) return false;
    report_live(false);
  }
  return ends_by(until);
}

void Step::update_map() {
  const std::shared_ptr<const service::NodeSettings> settings = live_ ? live_->settings() : nullptr;
  if (settings == mapped_ && steady_now() < map_expires_) return;
  // The name service may be slow, so this is done before the lock is taken.
  traffic::StorageMap map(settings ? settings->storage : site_.storage);
  if (!map.unresolved().empty() &&
      map.unresolved() != std::exchange(unresolved_, map.unresolved())) {
    log_problem("these Hosts have no address", join(map.unresolved(), ", ").c_str());
  }
  mapped_ = settings;
  map_expires_ = steady_now() + kMapLife;
  const std::lock_guard lock(meter_mutex_);
  meter_.use(std::move(map), site_.stream_rate);
}

void Step::report_live(bool last) {
  std::unique_lock lock(meter_mutex_);
  const Seconds wall = meter_.wall();
  std::vector<service::Traffic> traffic = meter_.traffic();
  lock.unlock();
  live_->send(wall, std::move(traffic), can_be_paused_, last);
}

void Step::report_to_controller() {
  std::unique_lock lock(meter_mutex_);
  StepReport report{meter_.result(), facts_.identity.step == service::kBatchStep};
  lock.unlock();
  report.used.paused = pauser_.state().total;
  report.used.wait_seconds.value /= facts_.nodes;
  if (report.used.wall > Seconds(0)) send_final_report(facts_.identity.job, report);
}

}  // namespace iogate::node
