#include "plugin/ctld/sweeper.hpp"

#include <thread>

#include "common/util/text.hpp"
#include "plugin/ctld/parking.hpp"

namespace iogate::ctld {
namespace {

/// How often the thread looks at the controller's state, and how often while an engine is awaited.
constexpr Seconds kTick{0.1};
constexpr Seconds kStartTick{0.01};
/// How long a new engine waits for its files before it goes on without them.
constexpr Seconds kStartWait{2};
/// If there is still no engine by now, the gate opens.
constexpr Seconds kLongestStart{120};
/// Readings and overrides run out, and the status must stay fresh, whatever the PollInterval.
constexpr Seconds kLongestUpdatePause{5};
/// One failure may be a passing shortage of memory. After this many in a row the gate opens.
constexpr int kMaxFailures = 3;
constexpr Seconds kPausePerFailure{1};

class SchedulerLock {
 public:
  SchedulerLock() { lock_slurmctld(scheduler_locks()); }
  SchedulerLock(const SchedulerLock&) = delete;
  SchedulerLock& operator=(const SchedulerLock&) = delete;
  ~SchedulerLock() { unlock_slurmctld(scheduler_locks()); }
};

}  // namespace

Sweeper::Sweeper(const SiteLoader& loader, RunLog& runs, Reporter& reporter)
    : loader_(loader), runs_(runs), reporter_(reporter) {}

void Sweeper::restart(Roles roles) {
  const std::lock_guard lock(mutex_);
  roles_ = roles;
  restarted_at_ = steady_now();
  alarm_.notify_one();
}

void Sweeper::request(Urgency urgency) {
  const std::lock_guard lock(mutex_);
  const Time due = timer_.due();
  timer_.request(urgency, steady_now());
  if (timer_.due() < due) alarm_.notify_one();
}

bool Sweeper::is_working() const {
  return failures_ < kMaxFailures && steady_now() < restarted_at_.load() + kLongestStart;
}

void Sweeper::work() {
  try {
    step();
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

bool Sweeper::wait(bool has_host) {
  std::unique_lock lock(mutex_);
  Seconds pause = kTick;
  if (controller_is_up())
    pause = has_host ? std::min(kTick, timer_.due() - steady_now()) : kStartTick;
  if (pause > Seconds(0)) alarm_.wait_for(lock, pause);
  return timer_.due() <= steady_now();
}

void Sweeper::step() {
  const bool sweeps = wait(setup_ != nullptr && !is_restarting());
  if (!controller_is_up()) return;
  const std::shared_ptr<const Setup> setup = loader_.setup();
  follow_state_dir(*setup);
  const bool is_outdated = !setup_ || setup_->site != setup->site || setup_->mode != setup->mode;
  const bool rebuilds = (is_outdated || is_restarting()) && is_ready_to_rebuild(*setup);
  if (!rebuilds && (!setup_ || is_restarting())) return;
  const bool has_news = state_dir_ && state_dir_->inputs() != inputs_;
  if (rebuilds || sweeps || has_news || steady_now() >= next_update_) {
    work_under_lock(setup, rebuilds, sweeps || rebuilds);
  }
  keep_time();
  reporter_.log(steady_now());
}

void Sweeper::keep_time() {
  const TimeKeeper::Delays delays = state_dir_ ? state_dir_->delays() : nullptr;
  if (!time_keeper_.is_due(delays, steady_now())) return;
  std::optional<SchedulerLock> scheduler_lock(std::in_place);
  const Time began = steady_now();
  if (!controller_is_up() || host() == nullptr) return;
  std::optional<std::vector<Allowance>> answers = time_keeper_.work(delays, *host_);
  scheduler_lock.reset();
  reporter_.count(steady_now() - began, false);
  if (answers && state_dir_) state_dir_->write(std::move(*answers));
}

/// A new StateDir gets a new thread, because the old one may be hanging.
void Sweeper::follow_state_dir(const Setup& setup) {
  if (!setup.is_configured) return;
  if (state_dir_ && state_dir_->path() == setup.site->config.state_dir) {
    return state_dir_->use(setup.site);
  }
  state_dir_ = StateDirThread::start(setup.site, runs_, [this] { alarm_.notify_one(); });
}

/// Without its readings an engine would use the fallback budget, and without the measured costs it
/// would free the jobs that they hold.
bool Sweeper::is_ready_to_rebuild(const Setup& setup) {
  rebuild_wanted_at_ = std::min(rebuild_wanted_at_, steady_now());
  const bool has_files = !state_dir_ || state_dir_->inputs();
  return setup.mode == Mode::kOff || (!setup.is_loading && has_files) ||
         steady_now() >= rebuild_wanted_at_ + kStartWait;
}

std::unique_ptr<SlurmHost> Sweeper::make_host(const Setup& setup) {
  std::unique_lock lock(mutex_);
  const Roles roles = roles_;
  timer_ = {};
  restarted_at_ = rebuild_wanted_at_ = Time::max();
  lock.unlock();
  reporter_.forget_logged();
  return std::make_unique<SlurmHost>(setup.site, setup.mode, roles,
                                     [this](Urgency urgency) { request(urgency); });
}

void Sweeper::work_under_lock(const std::shared_ptr<const Setup>& setup, bool rebuilds,
                              bool sweeps) {
  // Declared first, so that a large table is freed after the lock is released.
  std::unique_ptr<SlurmHost> retired;
  std::optional<SchedulerLock> scheduler_lock(std::in_place);
  const Time began = steady_now();
  if (!controller_is_up() || (!rebuilds && is_restarting())) return;
  if (rebuilds) {
    retired = std::exchange(host_, make_host(*setup));
    setup_ = setup;
    time_keeper_.restart();
  }
  Engine& engine = host_->engine();
  const std::shared_ptr<const Inputs> inputs = state_dir_ ? state_dir_->inputs() : nullptr;
  const bool updates =
      std::exchange(inputs_, inputs) != inputs || rebuilds || began >= next_update_;
  if (updates) {
    if (inputs) engine.update(inputs);
    next_update_ = began + std::min(setup_->site->config.poll_interval, kLongestUpdatePause);
  }
  SliceResult slice;
  if (sweeps) {
    std::unique_lock lock(mutex_);
    timer_.begin(began);
    lock.unlock();
    slice = engine.sweep();
  }
  const Time swept = steady_now();
  std::optional<Reporter::Report> report;
  if (updates || slice.finished) report = reporter_.take(engine, updates);
  scheduler_lock.reset();

  const Time now = steady_now();
  if (slice.wants_pass) schedule(false);
  reporter_.count(now - began, slice.finished);
  if (report) reporter_.publish(std::move(*report), problem(*setup), state_dir_.get());
  if (slice.finished) failures_ = 0;
  slice.cost += now - swept;
  const std::lock_guard lock(mutex_);
  if (sweeps) timer_.end(slice, now);
}

std::string Sweeper::problem(const Setup& setup) const {
  std::vector<std::string> problems{setup.problem, setup.site->names.problem()};
  if (state_dir_) problems.push_back(state_dir_->problem(steady_now()));
  const std::lock_guard lock(mutex_);
  if (!roles_.gates()) {
    problems.emplace_back("neither burst_buffer/iogate nor the select wrapper is loaded");
  }
  std::erase(problems, "");
  return join(problems, "; ");
}

/// The engine may be half changed, so it is dropped. Nothing is allocated until the jobs are free.
void Sweeper::fail(const char* cause) {
  const int failures = std::min(failures_ + 1, kMaxFailures + 1);
  failures_ = failures;
  if (failures <= kMaxFailures) {
    error("iogate: internal error in a sweep: %s%s", cause,
          failures == kMaxFailures ? "; the gate is open until one succeeds" : "");
  }
  std::unique_ptr<SlurmHost> retired;
  {
    const SchedulerLock scheduler_lock;
    retired = std::move(host_);
    setup_ = nullptr;
    if (failures >= kMaxFailures && controller_is_up()) free_parked_jobs(job_list, last_job_update);
  }
  if (failures >= kMaxFailures) {
    schedule(false);
    reporter_.publish_failure(cause, state_dir_.get());
  }
  std::this_thread::sleep_for(failures * kPausePerFailure);
}

}  // namespace iogate::ctld
