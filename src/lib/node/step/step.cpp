#include "node/step/step.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "common/config/locate.hpp"
#include "common/service/pause_limits.hpp"
#include "common/service/report_pace.hpp"
#include "common/util/text.hpp"
#include "node/proc/proc.hpp"
#include "node/step/guarded.hpp"

namespace iogate::node {
namespace {

/// How long slurmstepd stays for its last report, once the tasks have ended.
constexpr Seconds kLinger{30};
/// The longest that Slurm waits for the last sample, which usually takes under a millisecond.
constexpr Seconds kLastSampleWait{0.2};
/// How long the addresses of the names in Hosts stand.
constexpr Seconds kMapLife{300};
/// The name service may be slow, and must not take a step's first samples.
constexpr Seconds kFirstReport{0.1};
/// By this age a step is in its cgroups.
constexpr Seconds kSettled{5};
/// The longest time between two counts of the node's steps.
constexpr Seconds kCountLife{30};
/// A step counts as active for this long after it has used storage.
constexpr Seconds kActiveTime{5};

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

/// Other keys are not checked, so that a node goes on working under a newer controller.
std::string monitor_user_in(const std::string& path) {
  std::string user = kDefaultMonitorUser;
  if (access(path.c_str(), F_OK) != 0) return user;
  guarded("iogate.conf is ignored", [&] {
    for (Record& line : read_records(read_file(path, kMaxConfigBytes), path))
      user = line.text("MonitorUser").value_or(user);
  });
  return user;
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
      used_before_(EndedChildren().read()),
      cgroups_(facts_.identity.job, facts_.name),
      usage_(facts_.identity),
      random_(getpid()) {
  const service::SignalsBlocked blocked;
  std::thread(&Step::run, this).detach();
}

void Step::task_started(pid_t task) {
  const std::lock_guard lock(mutex_);
  mail_.tasks.push_back(task);
  if (mail_.began) return;
  mail_.began = steady_now();
  alarm_.notify_all();
}

void Step::task_ended(pid_t task) {
  std::unique_lock lock(mutex_);
  const bool was_last = mail_.tasks == std::vector{task};
  if (!was_last) std::erase(mail_.tasks, task);
  lock.unlock();
  // Slurm now ends what is left in the step's cgroups, and removes them.
  if (was_last) end();
}

void Step::end() {
  std::unique_lock lock(mutex_);
  if (!mail_.ended) mail_.ended = steady_now();
  alarm_.notify_all();
  // slurmstepd's own threads end next, and the kernel then adds their IO to that of its children.
  alarm_.wait_for(lock, *mail_.ended + kLastSampleWait - steady_now(),
                  [this] { return stage_ >= Stage::kMeasured; });
  lock.unlock();
  pauser_.stop();
}

void Step::linger() {
  std::unique_lock lock(mutex_);
  alarm_.wait_for(lock, kLinger, [this] { return stage_ == Stage::kReported; });
}

void Step::catch_up() {
  const bool lacks_group = pauser_.state().lacks_group;
  const std::lock_guard lock(mutex_);
  mail_.wants_sample = has_missed_sample_ || lacks_group;
  alarm_.notify_all();
}

void Step::run() {
  // Threads that it starts inherit the name, so "top -H" shows all that measuring costs.
  pthread_setname_np(pthread_self(), "iogate-measure");
  std::unique_lock lock(mutex_);
  // Slurm forks every task before it tells of the first, so none inherits a lock that this holds.
  alarm_.wait(lock, [this] { return mail_.began || mail_.ended; });
  const std::optional<Time> began = mail_.began;
  lock.unlock();
  guarded("the job is not measured", [&] {
    if (!began) return;
    sampled_ = *began;
    report_due_ = count_due_ = *began + kFirstReport;
    usage_.began = from_unix(std::floor(unix_seconds(wall_now() - (steady_now() - *began))));
    meter_.emplace(*began, used_before_, peers_of(facts_, options_));
    connect();
    guarded("the job is no longer measured", [this] { watch(); });
    report_last();
  });
  set_stage(Stage::kReported);
}

void Step::set_stage(Stage stage) {
  const std::lock_guard lock(mutex_);
  stage_ = stage;
  alarm_.notify_all();
}

void Step::connect() {
  service::Trust trust = facts_.trust;
  trust.users.push_back(options_.monitor_user ? *options_.monitor_user
                                              : monitor_user_in(facts_.site_file));
  const auto on_braking = [this](const service::Braking& braking) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(mail_.braking, braking.storage) == braking.storage) return;
    mail_.has_braking_changed = true;
    alarm_.notify_all();
  };
  const auto on_pause = [this](const service::Pause& order) {
    pauser_.order(order.length);
    if (pauser_.state().lacks_group) catch_up();
  };
  reporter_.emplace(options_.service, trust,
                    service::Reporter::Orders{on_braking, on_pause, tell_owner});
}

void Step::watch() {
  // At uneven times, samples cannot fall in step with the job's own rhythm.
  std::uniform_real_distribution spread(0.6, 1.4);
  for (Seconds gap = sampling_gap(sampling_);;) {
    // Waking costs as much as a small sample, so one that is nearly due goes with the report.
    const Seconds slack = std::min(gap / 3, mapped_ ? mapped_->interval / 2 : gap);
    const Time due = sampled_ + gap;
    const Mail mail = wait_until(report_due_ < due + slack ? report_due_ : due);
    if (mail.ended) return;
    const Time now = steady_now();
    if (now >= due - slack || mail.wants_sample || mail.has_braking_changed) {
      const Seconds cpu_before = thread_cpu_time();
      guarded("a sample is lost", [&] { sample(mail); });
      sampling_.charge(thread_cpu_time() - cpu_before, now - std::exchange(sampled_, now));
      gap = sampling_gap(sampling_) * spread(random_);
    }
    if (has_news_for_brake(mail) || now >= report_due_) report(false);
  }
}

Step::Mail Step::wait_until(Time time) {
  std::unique_lock lock(mutex_);
  alarm_.wait_for(lock, time - steady_now(), [this] {
    return mail_.ended || mail_.has_braking_changed || mail_.wants_sample;
  });
  Mail mail = mail_;
  mail_.has_braking_changed = mail_.wants_sample = false;
  return mail;
}

void Step::sample(const Mail& mail) {
  const Time now = steady_now();
  sampling_.age = now - mail.began.value();
  if (now >= count_due_) {
    sampling_.steps = facts_.spool.count_steps();
    count_due_ = now + std::min(sampling_.age, kCountLife);
  }
  // Slurm may still be moving the task into its cgroups.
  if (sampling_.age >= kFirstReport / 2 && sampling_.age < kSettled)
    cgroups_.locate(mail.tasks.at(0));
  if (!mapped_) has_terminal_ = read_proc_link(mail.tasks.at(0), "fd/0").starts_with("/dev/pts/");

  const Pauser::State pauses = pauser_.state();
  {
    const std::lock_guard lock(mutex_);
    has_missed_sample_ = pauses.hides_step;
  }
  if (pauses.hides_step) {
    meter_->skip_paused();
  } else if (meter_->is_stalled() && cgroups_.is_frozen()) {
    // A frozen thread looks like one that waits for its storage.
    suspended_for_ += now - sampled_;
    meter_->skip_suspended();
  } else {
    std::vector<pid_t> roots = mail.tasks;
    for (const pid_t member : cgroups_.members()) {
      if (member != getpid()) roots.push_back(member);
    }
    const Seconds paused = pauses.total - std::exchange(paused_for_, pauses.total);
    meter_->sample(roots, paused + std::exchange(suspended_for_, Seconds(0)));
  }
  sampling_.is_active = now - meter_->last_active() < kActiveTime;
  sampling_.is_braking = !mail.braking.empty();
  prepare_pauses(mail);
}

/// A step that is never paused stays in the cgroups that Slurm has given it.
void Step::prepare_pauses(const Mail& mail) {
  const Pauser::State pauses = pauser_.state();
  const char* lack = lack_for_brake(cgroups_);
  if (lack != nullptr && !mail.braking.empty() && sampling_.age >= kFirstReport &&
      !std::exchange(has_logged_lack_, true)) {
    log_problem("the step cannot be paused", lack);
  }
  can_be_paused_ = lack == nullptr && !pauses.has_failed && !lacks_cpu_group_ && !has_terminal_;
  const std::vector<pid_t> processes = meter_->processes();
  if (!can_be_paused_ || !pauses.is_in_use || processes.empty()) return;
  // It is put back on success, so that a failure is logged once.
  lacks_cpu_group_ = true;
  pauser_.use(cgroups_.cpu_group(processes));
  lacks_cpu_group_ = false;
}

/// Whether the service should hear of the step before its next report is due.
bool Step::has_news_for_brake(const Mail& mail) {
  if (!mapped_ || (mail.braking.empty() && can_be_paused_ == usage_.can_be_paused)) return false;
  const bool is_too_soon =
      steady_now() < reported_ + service::braking_sample_gap(mapped_->interval) * 0.8;
  if (is_too_soon && !mail.has_braking_changed && !mail.wants_sample) return false;
  std::map<std::string, long> streams;
  for (const service::Traffic& traffic : meter_->traffic()) {
    if (std::ranges::count(mail.braking, traffic.storage) > 0 &&
        traffic.streams_now >= service::kMovingStreams)
      streams[traffic.storage] = std::lround(traffic.streams_now);
  }
  return std::exchange(braked_streams_, streams) != streams || mail.has_braking_changed ||
         can_be_paused_ != usage_.can_be_paused;
}

void Step::update_map() {
  const std::shared_ptr<const service::NodeSettings> settings = reporter_->settings();
  if (!settings || (settings == mapped_ && steady_now() < map_expires_)) return;
  const std::vector<std::string> unresolved = meter_->use(settings->storage);
  if (std::exchange(unresolved_, unresolved) != unresolved && !unresolved.empty())
    log_problem("these Hosts have no address", join(unresolved, ", ").c_str());
  mapped_ = settings;
  sampling_.report_interval = settings->interval;
  map_expires_ = steady_now() + kMapLife;
}

/// A step that is too costly to sample for every report repeats its figures, so that the service
/// does not take it for dead.
void Step::report(bool last) {
  update_map();
  reported_ = steady_now();
  // Once for each step, since every step on every node sees the same.
  if (const std::string problem = has_logged_absence_ ? "" : reporter_->problem();
      !problem.empty()) {
    log_problem("the job service gets no reports for now", problem.c_str());
    has_logged_absence_ = true;
  }
  if (!mapped_) {
    report_due_ = reported_ + std::clamp(sampling_.age / 10, kFirstReport, Seconds(1));
    return;
  }
  usage_.wall = meter_->wall();
  usage_.cpu_seconds = meter_->cpu_seconds();
  usage_.traffic = meter_->traffic();
  usage_.unnamed_mounts = meter_->unnamed_mounts();
  usage_.can_be_paused = can_be_paused_;
  usage_.last = last;
  reporter_->report(usage_);
  // On a full node the only samples are those for reports, so these are uneven too.
  const Seconds gap =
      service::ReportPace{mapped_->interval, mapped_->shortest_gap}.gap_at(usage_.wall);
  if (reported_ >= report_due_)
    report_due_ = reported_ + gap * std::uniform_real_distribution(0.9, 1.1)(random_);
}

void Step::report_last() {
  std::unique_lock lock(mutex_);
  alarm_.wait(lock, [this] { return mail_.ended.has_value(); });
  const Time ended = mail_.ended.value();
  lock.unlock();
  meter_->finish(ended);
  set_stage(Stage::kMeasured);
  pauser_.stop();
  cgroups_.clean_up();
  // The figures have no owners until a service has named the SEs.
  const Time deadline = ended + kLinger - Seconds(0.5);
  reporter_->await_settings(deadline - steady_now());
  report(true);
  if (!mapped_ || !reporter_->flush(deadline - steady_now()))
    log_problem("the step's last report is lost", reporter_->problem().c_str());
}

}  // namespace iogate::node
