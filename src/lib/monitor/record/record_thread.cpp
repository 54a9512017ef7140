#include "monitor/record/record_thread.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "common/util/file.hpp"
#include "common/util/log.hpp"
#include "common/util/private_file.hpp"
#include "monitor/record/usage_import.hpp"

namespace iogate {
namespace {

/// While nothing can be written, a run keeps its totals, but only so many of its minutes.
constexpr std::size_t kMostWaitingMinutes = 100;
constexpr std::size_t kMostWaitingRuns = 200'000;
constexpr Seconds kRetryPause{2};
constexpr Seconds kTrimInterval{60};
constexpr Seconds kLastWait{5};
constexpr Seconds kUsualAge = std::chrono::days(30);
constexpr std::array kSuffixes{"", "-wal", "-shm"};

using Waiting = std::map<RunId, SavedRun>;

/// The record names users and their jobs, which PrivateData may hide. SQLite gives its log the same
/// mode.
void make_private_file(const std::string& path) {
  const Descriptor made(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
  if (made.get() < 0) return;
  fchmod(made.get(), 0640);
  for (const char* suffix : {"-wal", "-shm"}) unlink((path + suffix).c_str());
}

void merge(Waiting& waiting, SavedRun run) {
  const auto found = waiting.find(run.record.id);
  if (found == waiting.end()) {
    if (waiting.size() < kMostWaitingRuns) waiting.emplace(run.record.id, std::move(run));
    return;
  }
  for (const auto& [minute, amounts] : found->second.minutes) run.minutes[minute].add(amounts);
  while (run.minutes.size() > kMostWaitingMinutes) run.minutes.erase(run.minutes.begin());
  found->second = std::move(run);
}

}  // namespace

class RecordThread::Shared {
 public:
  void run();

  std::mutex mutex;
  std::condition_variable changed;
  std::shared_ptr<const Config> config;
  std::optional<uid_t> reader;
  std::optional<JobRecord::Resumption> resumption;
  Waiting waiting;
  RunsPosition position;
  bool is_stopping = false;
  bool has_stopped = false;

 private:
  void set_aside(const Config& current, std::string_view cause);
  void work(const Config& current, const std::vector<SavedRun>& runs,
            const RunsPosition& read_until);

  // The thread's own.
  std::optional<JobRecord> record_;
  bool has_resumed_ = false;
  Time next_trim_ = Time::min();
  Log log_;
};

void RecordThread::Shared::set_aside(const Config& current, std::string_view cause) {
  record_.reset();
  const std::string path = record_path(current.state_dir);
  for (const char* suffix : kSuffixes) {
    if (std::rename((path + suffix).c_str(), (path + ".bad" + suffix).c_str()) != 0 &&
        errno != ENOENT)
      throw Error("{}; it cannot be moved aside: {}", cause, errno_text());
  }
  throw Error("{}; the record starts afresh, and that file is now {}.bad", cause, path);
}

void RecordThread::Shared::work(const Config& current, const std::vector<SavedRun>& runs,
                                const RunsPosition& read_until) {
  if (!record_ || record_->database().has_moved()) {
    record_.reset();
    const std::string path = record_path(current.state_dir);
    make_private_file(path);
    record_.emplace(path, sql::Database::Access::kWrite);
    log_.attempt(
        "sharing record.db",
        [&] {
          for (const char* suffix : kSuffixes) let_read(path + suffix, reader);
        },
        steady_now());
    log_.attempt(
        "importing", [&] { import_usage(current, *record_); }, steady_now());
  }
  if (!has_resumed_) {
    JobRecord::Resumption found = record_->resume();
    has_resumed_ = true;
    const std::lock_guard lock(mutex);
    resumption = std::move(found);
  }
  if (!runs.empty()) record_->write(runs, read_until);
}

void RecordThread::Shared::run() {
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, std::clamp<Seconds>(next_trim_ - steady_now(), {}, kTrimInterval),
                     [this] { return is_stopping || !waiting.empty(); });
    is_last = is_stopping;
    const std::shared_ptr<const Config> current = config;
    const RunsPosition read_until = position;
    std::vector<SavedRun> runs;
    for (auto& [id, run] : std::exchange(waiting, {})) runs.push_back(std::move(run));
    lock.unlock();

    const auto attempt = [&](const std::function<void()>& action) {
      return log_.attempt(
          "the record",
          [&] {
            try {
              action();
            } catch (const sql::Unusable& damage) {
              set_aside(*current, damage.what());
            }
          },
          steady_now());
    };
    const bool has_worked = attempt([&] {
      work(*current, runs, read_until);
      runs.clear();
      if (is_last || steady_now() < next_trim_) return;
      const ServiceConfig& service = current->service;
      const Seconds age = service.record_age.value_or(std::max(kUsualAge, current->learn.max_age));
      if (!record_->trim({service.record_size, age}, wall_now()))
        next_trim_ = steady_now() + std::min(kTrimInterval, 12 * current->poll_interval);
    });
    if (has_worked) continue;

    lock.lock();
    Waiting newer = std::exchange(waiting, {});
    for (SavedRun& run : runs) merge(waiting, std::move(run));
    for (auto& [id, run] : newer) merge(waiting, std::move(run));
    changed.wait_for(lock, kRetryPause, [this] { return is_stopping; });
  }
  record_.reset();
  const std::lock_guard lock(mutex);
  has_stopped = true;
  changed.notify_all();
}

RecordThread::RecordThread(std::shared_ptr<const Config> config, std::optional<uid_t> reader,
                           const DetachedThreads& threads)
    : shared_(std::make_shared<Shared>()) {
  shared_->config = std::move(config);
  shared_->reader = reader;
  threads.start([shared = shared_] { shared->run(); });
}

RecordThread::~RecordThread() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_stopping = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, kLastWait, [this] { return shared_->has_stopped; });
}

void RecordThread::configure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(shared_->mutex);
  shared_->config = std::move(config);
}

std::optional<JobRecord::Resumption> RecordThread::take_resumption() {
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->resumption, std::nullopt);
}

void RecordThread::write(std::vector<SavedRun> runs, const RunsPosition& position) {
  if (runs.empty()) return;
  const std::lock_guard lock(shared_->mutex);
  for (SavedRun& run : runs) merge(shared_->waiting, std::move(run));
  shared_->position = position;
  shared_->changed.notify_all();
}

}  // namespace iogate
