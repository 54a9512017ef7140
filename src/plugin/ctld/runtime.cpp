#include "plugin/ctld/runtime.hpp"

#include <csignal>
#include <thread>

#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

/// How often the threads look at the state files and at the controller's own state.
constexpr Seconds kTick{0.1};
/// How long a start-up waits for the state files before it goes on without them.
constexpr Seconds kStartWait{2};
/// If the running jobs are still not counted by now, the sweep is failing and the gate opens.
constexpr Seconds kLongestStart{120};
constexpr Seconds kLeastGap{0.005};
constexpr Seconds kLazyGap{0.25};
constexpr Seconds kLongestGap{5};
constexpr Seconds kLearnerGap{0.5};
/// The gap after a sweep is at least this many times its cost, which bounds the gate's share of
/// the job lock.
constexpr double kGapPerCost = 10;
constexpr double kLazyGapPerCost = 50;
/// With no news, the queue is swept only for what no hook reports, and to refresh the reasons.
constexpr double kRoutineGapPerCost = 500;
constexpr Seconds kLongestRoutineGap{60};

class JobLock {
 public:
  JobLock() { lock_slurmctld(kLevels); }
  JobLock(const JobLock&) = delete;
  JobLock& operator=(const JobLock&) = delete;
  ~JobLock() { unlock_slurmctld(kLevels); }

 private:
  static constexpr slurmctld_lock_t kLevels = job_write_locks();
};

/// Repeats `step` for ever, on a thread that takes none of slurmctld's signals.
template <typename Step>
void start_thread(const char* name, Step step) {
  std::thread([name, step] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), name);
    for (;;) {
      try {
        step();
      } catch (const std::exception& failure) {
        error("iogate: internal error in %s: %s", name, failure.what());
        std::this_thread::sleep_for(kLongestGap);
      }
    }
  }).detach();
}

}  // namespace

Runtime& Runtime::instance() {
  // Never destroyed, because the threads may still run while the process exits.
  static auto* const runtime = new Runtime;
  return *runtime;
}

void Runtime::attach(Role role) {
  std::unique_lock lock(mutex_);
  roles_.burst_buffer = roles_.burst_buffer || role == Role::kBurstBuffer;
  roles_.select = roles_.select || role == Role::kSelect;
  if (inputs_) return;
  lock.unlock();
  courier_.load(SlurmSettings::current());
  auto inputs = std::make_shared<const Inputs>(courier_.inputs());
  lock.lock();
  inputs_ = std::move(inputs);
}

void Runtime::activate() {
  const std::lock_guard lock(mutex_);
  if (!inputs_) return;
  if (!threads_started_) {
    start_thread("iogate-files", [this] { courier_loop(); });
    start_thread("iogate-sweep", [this] { sweeper_loop(); });
    start_thread("iogate-learn", [this] { learner_loop(); });
    threads_started_ = true;
  }
  conf_read_at_ = slurm_conf.last_update;
  to_load_ = SlurmSettings::current();
  active_ = true;
  activated_at_ = steady_now();
  ++generation_;
  courier_alarm_.notify_one();
}

void Runtime::reconfigured() {
  // Slurm's stamp has whole seconds, so an equal one that is recent may be a second reading.
  if (conf_read_at_ != slurm_conf.last_update || time(nullptr) - conf_read_at_ <= 1) activate();
}

void Runtime::notice_reconfigure() {
  if (conf_read_at_ == slurm_conf.last_update) return;
  std::unique_lock lock(mutex_);
  const bool told = roles_.gates() && threads_started_;
  lock.unlock();
  if (!told) activate();
}

void Runtime::deactivate() {
  const std::lock_guard lock(mutex_);
  active_ = false;
}

void Runtime::wake(Urgency urgency) {
  const std::lock_guard lock(mutex_);
  const Time now = steady_now();
  // Only a controller in charge calls hooks, so one that called off its shutdown is noticed here.
  active_ = threads_started_;
  const bool lazy = urgency == Urgency::kLazy;
  const Time due = lazy ? std::max(now + kLeastGap * 4,
                                   last_sweep_ + std::max(kLazyGap, kLazyGapPerCost * last_cost_))
                        : now;
  dirty_until_ = std::max(dirty_until_, lazy ? now + kLazyGap : now);
  refused_ = refused_ || urgency == Urgency::kRefused;
  if (due >= due_) return;
  due_ = due;
  sweeper_alarm_.notify_one();
}

std::shared_ptr<const Site> Runtime::site() {
  const std::lock_guard lock(mutex_);
  return inputs_->site;
}

bool Runtime::holds_at_start(const job_record_t* job) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Site> newest = inputs_->site;
  const bool given_up = steady_now() > activated_at_ + kLongestStart;
  lock.unlock();
  if (given_up || newest->config.settings.mode != Mode::kEnforce) return false;
  const bool in_part = job->het_job_id != 0;
  return in_part || (newest->may_weigh(job->comment) && newest->classify(job).demand.can_be_held());
}

std::string Runtime::status_json() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Report> report = report_;
  lock.unlock();
  return report ? to_json(report->status).dump() + '\n' : "iogate is starting\n";
}

void Runtime::courier_loop() {
  std::unique_lock lock(mutex_);
  courier_alarm_.wait_for(lock, kTick, [this] { return to_load_.has_value(); });
  const std::optional<SlurmSettings> to_load = std::exchange(to_load_, std::nullopt);
  const int generation = generation_;
  const std::shared_ptr<const Report> report = report_;
  if (!active_ && !to_load) return;
  lock.unlock();

  if (to_load) {
    courier_.load(*to_load);
    log_.forget();
    written_ = report;
  }
  if (courier_.poll() || to_load) {
    auto inputs = std::make_shared<const Inputs>(courier_.inputs());
    lock.lock();
    inputs_ = std::move(inputs);
    inputs_generation_ = generation;
    due_ = std::min(due_, last_sweep_ + kLazyGapPerCost * last_cost_);
    sweeper_alarm_.notify_one();
    lock.unlock();
  }
  if (report && std::exchange(written_, report) != report) {
    log_.note(report->status, steady_now());
    courier_.write(report->status, report->front);
  }
}

bool Runtime::wait_for_work() {
  std::unique_lock lock(mutex_);
  // A backup controller passes through a shutdown when it returns to standby, but also just after
  // it has activated the gate to take over.
  const bool stopping = slurmctld_config.shutdown_time != 0;
  if (stopping && current_ == generation_) active_ = false;
  const bool working = active_ && controller_is_up();
  const Time now = steady_now();
  Time due = std::max(due_, last_sweep_ + std::max(kLeastGap, kGapPerCost * last_cost_));
  if (current_ != generation_) {
    due = inputs_generation_ == generation_ && learner_ready_ ? now : activated_at_ + kStartWait;
  }
  if (working && due <= now) return true;
  sweeper_alarm_.wait_for(lock, working ? std::min(kTick, due - now) : kTick);
  return false;
}

void Runtime::learner_loop() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Inputs> inputs = inputs_;
  lock.unlock();
  if (inputs->configured && learner_.work(inputs->site)) wake(Urgency::kLazy);
  lock.lock();
  if (!std::exchange(learner_ready_, true)) sweeper_alarm_.notify_one();
  lock.unlock();
  std::this_thread::sleep_for(kLearnerGap);
}

void Runtime::sweeper_loop() {
  if (wait_for_work()) sweep_once();
}

void Runtime::sweep_once() {
  // Declared first so that a large table is freed after the lock is released.
  std::unique_ptr<Keeper> retired;
  std::optional<JobLock> job_lock(std::in_place);
  const Time began = steady_now();
  std::unique_lock lock(mutex_);
  const int generation = generation_;
  const bool restarting = current_ != generation;
  const bool loaded =
      (inputs_generation_ == generation && learner_ready_) || began >= activated_at_ + kStartWait;
  if (!active_ || !controller_is_up() || (restarting && !loaded)) return;
  const std::shared_ptr<const Inputs> inputs = inputs_;
  const Roles roles = roles_;
  const Time dirty_until = dirty_until_;
  const bool refused = std::exchange(refused_, false);
  const bool dirty = dirty_until >= last_sweep_;
  due_ = Time::max();
  lock.unlock();

  learner_.publish();
  const bool rebuilt = restarting || inputs->site != applied_->site;
  if (rebuilt) {
    retired = std::exchange(keeper_, std::make_unique<Keeper>(*inputs, roles));
    current_ = generation;
  } else if (inputs != applied_) {
    keeper_->update(*inputs);
  }
  applied_ = inputs;
  const bool sweeping =
      rebuilt || dirty ||
      (!keeper_->is_idle() && (began >= std::min(planned_, routine_) || keeper_->has_news()));
  bool changed = false;
  if (sweeping) {
    const Keeper::SweepResult result = keeper_->sweep();
    changed = result.changed;
    planned_ = result.next;
    ++sweeps_;
  } else if (keeper_->is_idle()) {
    planned_ = Time::max();
  }
  const Seconds period = std::min(inputs->site->config.poll_interval, kLongestGap);
  if (rebuilt || began >= front_made_ + period / 2) {
    front_ = keeper_->front();
    front_made_ = began;
  }
  auto report = std::make_shared<Report>(Report{keeper_->status(), front_});
  job_lock.reset();

  const Time now = steady_now();
  report->status.sweeps = sweeps_;
  report->status.sweep_time = sweep_time_ += now - began;
  if (changed || refused || rebuilt) schedule(false);
  lock.lock();
  report_ = std::move(report);
  if (sweeping) {
    last_sweep_ = began;
    last_cost_ = now - began;
    routine_ = began + std::min(kRoutineGapPerCost * last_cost_, kLongestRoutineGap);
  }
  const Seconds lazy_gap = kLazyGapPerCost * last_cost_;
  due_ = std::min({due_, planned_, std::max(now + period, last_sweep_ + lazy_gap)});
  if (dirty_until > began) due_ = std::min(due_, now + std::max(kLazyGap, lazy_gap));
}

}  // namespace iogate::ctld
