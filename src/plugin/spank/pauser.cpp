#include "plugin/spank/pauser.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "plugin/spank/guarded.hpp"
#include "plugin/spank/job_info.hpp"
#include "steer/pause_limits.hpp"

namespace iogate::node {
namespace {

/// A job's name or time limit can change, but each question takes slurmctld's job lock.
constexpr Seconds kFactsLife{300};
constexpr Seconds kQuestionPause{30};
constexpr Seconds kSuspendCheck{0.25};

/// Slurm suspends a step with the same freezer, so a thaw could undo that. slurmstepd raises this
/// flag before it freezes anything, and lowers it before it thaws. SPANK has no call for it.
using SuspendTest = bool (*)();
SuspendTest suspend_test() {
  static const auto test =
      reinterpret_cast<SuspendTest>(dlsym(RTLD_DEFAULT, "acct_gather_suspend_test"));
  return test;
}

std::string text_of(const char* text) {
  return text != nullptr ? std::string(text).substr(0, service::kMaxText) : "";
}

/// It thaws on every way out.
class Frozen {
 public:
  explicit Frozen(Freezer freezer) : freezer_(std::move(freezer)) { freezer_.set_frozen(true); }
  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;

  ~Frozen() {
    while (suspend_test()()) std::this_thread::sleep_for(kSuspendCheck);
    guarded("a pause cannot end", [this] {
      if (freezer_.is_frozen()) freezer_.set_frozen(false);
    });
  }

 private:
  Freezer freezer_;
};

}  // namespace

std::optional<Pauser::Facts> Pauser::ask_slurm(std::uint32_t job) {
  const std::shared_ptr<const job_info_t> info = ask_about_job(job);
  if (!info) return std::nullopt;
  Facts facts{{info->group_id, text_of(info->account), text_of(info->partition), text_of(info->qos),
               text_of(info->name), text_of(info->comment), text_of(info->work_dir)},
              info->batch_flag == 0 || info->num_nodes > 1 || info->het_job_id != 0,
              std::nullopt,
              steady_now() + (from_unix(static_cast<double>(info->end_time)) - wall_now())};
  if (info->time_limit != INFINITE && info->time_limit != NO_VAL)
    facts.time_limit = std::chrono::minutes(info->time_limit);
  return facts;
}

void Pauser::note_sample(std::optional<Freezer> freezer, bool is_concerned) {
  const std::lock_guard lock(mutex_);
  freezer_ = suspend_test() != nullptr ? std::move(freezer) : std::nullopt;
  is_concerned_ = is_concerned && freezer_;
  if (is_stopped_ || !wants_facts()) return;
  // It inherits the caller's blocked signals.
  if (!std::exchange(has_thread_, true)) std::thread(&Pauser::run, this).detach();
  alarm_.notify_all();
}

void Pauser::order(Seconds length) {
  const std::lock_guard lock(mutex_);
  // No order prolongs a pause.
  if (!has_thread_ || (paused_at_ && length > Seconds(0))) return;
  ordered_ = length;
  alarm_.notify_all();
}

void Pauser::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  alarm_.notify_all();
}

std::optional<Seconds> Pauser::allowance() const {
  if (is_stopped_ || !freezer_ || (facts_ && facts_->is_exempt)) return Seconds(0);
  if (!facts_) return std::nullopt;
  return service::pause_allowance(facts_->time_limit, facts_->ends_at - steady_now());
}

service::PauseState Pauser::state() const {
  const std::lock_guard lock(mutex_);
  return {paused_at_.has_value(), paused_at_ ? total_ + (steady_now() - *paused_at_) : total_,
          allowance(), facts_ ? std::optional(facts_->record) : std::nullopt};
}

void Pauser::announce(Lock& lock) {
  lock.unlock();
  changed_();
  lock.lock();
}

void Pauser::run() {
  guarded("the step is no longer paused", [this] {
    Lock lock(mutex_);
    for (;;) {
      alarm_.wait(lock, [this] { return is_stopped_ || ordered_ || wants_facts(); });
      if (is_stopped_) return;
      if (const std::optional<Seconds> length = std::exchange(ordered_, std::nullopt)) {
        if (*length > Seconds(0)) pause(lock, *length);
        continue;
      }
      lock.unlock();
      std::optional<Facts> facts = ask_slurm(job_);
      lock.lock();
      next_question_ = steady_now() + (facts ? kFactsLife : kQuestionPause);
      facts_ = std::move(facts);
      ordered_.reset();
      announce(lock);
    }
  });
  const std::lock_guard lock(mutex_);
  paused_at_.reset();
  is_stopped_ = true;
}

void Pauser::pause(Lock& lock, Seconds length) {
  length = std::min({length, service::kLongestPause, allowance().value_or(Seconds(0)) - total_});
  // The service keeps the whole of that run by its own clock.
  const bool has_run = steady_now() - service::kShortestRun / 2 >= resumed_at_;
  if (length <= Seconds(0) || !has_run || !is_concerned_ || !freezer_) return;
  const Freezer freezer = *freezer_;
  if (suspend_test()() || freezer.is_frozen()) return;
  {
    const Frozen frozen(freezer);
    const Time began = steady_now();
    paused_at_ = began;
    announce(lock);
    alarm_.wait_for(lock, began + length - steady_now(),
                    [this] { return is_stopped_ || ordered_; });
    paused_at_.reset();
    total_ += steady_now() - began;
    // Slurm thaws a step that it is ending, and the step then needs its time to clean up.
    if (!freezer.is_frozen()) is_stopped_ = true;
    lock.unlock();
  }
  lock.lock();
  resumed_at_ = steady_now();
  announce(lock);
}

}  // namespace iogate::node
