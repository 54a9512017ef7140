#include "monitor/sources/poller.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>

namespace iogate {
namespace {

/// A long StaleAfter should not delay the report that a source hangs.
constexpr Seconds kLongestDefaultTimeout{10};
/// A source gets this long after its deadline to say for itself what went wrong.
constexpr Seconds kGrace{2};
/// A rate needs two samples. The second comes early, so that a start or a check is quick.
constexpr Seconds kSecondSampleAfter{1};

Reading failure(std::string problem, Time now) { return {{{}, {}, {}, std::move(problem)}, now}; }

/// A source that hangs should fail before its last reading expires.
Seconds default_timeout(const Schedule& schedule) {
  return std::min(std::max(schedule.stale_after - schedule.interval, schedule.interval),
                  kLongestDefaultTimeout);
}

/// All pollers keep to one grid, so that the servers of an SE are read at the same moment. A point
/// less than a quarter of an interval away is skipped, so that no rate spans a very short time.
Time next_on_grid(Time now, Seconds interval) {
  return Time(interval * std::floor(now.time_since_epoch() / interval + 1.25));
}

}  // namespace

struct Poller::Shared {
  Shared(SourceConfig source_config, const Schedule& source_schedule)
      : config(std::move(source_config)), schedule(source_schedule) {}

  const SourceConfig config;
  const Schedule schedule;
  const Seconds timeout = config.timeout.value_or(default_timeout(schedule));
  std::atomic<bool> cancelled = false;
  std::unique_ptr<Source> source;

  /// Guards the members below. It is never held while the source is read.
  std::mutex mutex;
  std::condition_variable woken;
  std::optional<Reading> latest;
  std::optional<Time> busy_since;

  /// Empty if the source only took its first sample, and may take its second without a word.
  std::optional<Reading> read(Time now, bool may_be_silent) {
    try {
      if (!source) source = make_source(config);
      return Reading{source->read({now + timeout, schedule.stale_after, cancelled}), steady_now()};
    } catch (const FirstSample& error) {
      if (may_be_silent) return std::nullopt;
      return failure(error.what(), steady_now());
    } catch (const StaleData& error) {
      return Reading{{{}, {}, {}, error.what(), error.since()}, steady_now()};
    } catch (const std::exception& error) {
      return failure(error.what(), steady_now());
    }
  }

  void run(const DetachedThreads& threads) {
    const Time started = steady_now();
    std::unique_lock lock(mutex);
    while (!cancelled) {
      const Time now = steady_now();
      const bool may_be_silent = !latest && now < started + timeout;
      busy_since = now;
      lock.unlock();
      std::optional<Reading> reading = read(now, may_be_silent);
      lock.lock();
      busy_since.reset();
      latest = std::move(reading);
      threads.notify();
      const Time next = latest ? next_on_grid(steady_now(), schedule.interval)
                               : now + std::min(schedule.interval, kSecondSampleAfter);
      woken.wait_for(lock, next - steady_now(), [this] { return cancelled.load(); });
    }
  }
};

Poller::Poller(const SourceConfig& config, const Schedule& schedule, const DetachedThreads& threads)
    : shared_(std::make_shared<Shared>(config, schedule)) {
  threads.start([shared = shared_, threads] { shared->run(threads); });
}

Poller::~Poller() {
  const std::lock_guard lock(shared_->mutex);
  shared_->cancelled = true;
  shared_->woken.notify_all();
}

bool Poller::polls(const SourceConfig& config, const Schedule& schedule) const {
  return shared_->config == config && shared_->schedule == schedule;
}

std::optional<Reading> Poller::latest(Time now) const {
  const std::lock_guard lock(shared_->mutex);
  const std::optional<Reading>& latest = shared_->latest;
  const Seconds busy = now - shared_->busy_since.value_or(now);
  const bool expired = latest && now - latest->taken > shared_->schedule.stale_after;
  if (busy > shared_->timeout + kGrace || (expired && latest->figures.problem.empty())) {
    return failure(fmt::format("no answer for {:.0f} s", busy.count()), now);
  }
  return expired ? failure(latest->figures.problem, now) : latest;
}

}  // namespace iogate
