#include "monitor/daemon/incident_command.hpp"

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
/// Only the first line of a complaint is used.
constexpr std::size_t kOutputLimit = std::size_t{1} << 20;
constexpr std::size_t kLongestComplaint = 300;
/// About four hours of one SE's records.
constexpr std::size_t kResumedBytes = std::size_t{4} << 20;

struct Call {
  std::vector<std::string> command;
  Incident incident;

  std::string_view event() const { return incident.has_ended ? "end" : "begin"; }

  /// It asks the name service.
  std::string input() const {
    UserNames names;
    Json json = Json::object({{"version", kVersion}, {"event", event()}});
    const Json facts = to_json(incident, [&](std::uint32_t uid) { return names.of(uid); });
    for (const auto& [key, value] : facts.members()) json.set(key, value);
    return json.dump() + '\n';
  }
};

}  // namespace

class IncidentCommand::Queue : public std::enable_shared_from_this<Queue> {
 public:
  Queue(Seconds deadline, std::function<void(std::string_view)> log)
      : deadline_(deadline), log_(std::move(log)) {}

  void push(Call call, const DetachedThreads& threads) {
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() >= kMostWaiting)
      return complain(call, fmt::format("dropped, since {} others wait", kMostWaiting));
    waiting_.push_back(std::move(call));
    if (has_worker_) return;
    threads.start([queue = shared_from_this()] { queue->work(); });
    has_worker_ = true;
  }

  void cancel() { cancelled_ = true; }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (!waiting_.empty() && !cancelled_) {
      const Call call = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      const std::string problem = run(call);
      lock.lock();
      if (!problem.empty()) complain(call, cancelled_ ? "the monitor is stopping" : problem);
    }
    has_worker_ = false;
  }

  /// Returns what went wrong, if anything.
  std::string run(const Call& call) const {
    try {
      const ProcessResult result =
          run_process(call.command, {call.input(), deadline_, kOutputLimit, &cancelled_});
      return result.status == 0 ? "" : describe_failure(call.command, result);
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  /// The caller holds the mutex.
  void complain(const Call& call, std::string_view problem) {
    log_.event("IncidentCommand",
               fmt::format("{}: IncidentCommand ({}): {}", call.incident.resource, call.event(),
                           printable(problem, kLongestComplaint)),
               steady_now());
  }

  const Seconds deadline_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::deque<Call> waiting_;
  bool has_worker_ = false;
  Log log_;
};

IncidentCommand::IncidentCommand(DetachedThreads threads, Seconds deadline,
                                 std::function<void(std::string_view)> log)
    : threads_(std::move(threads)), queue_(std::make_shared<Queue>(deadline, std::move(log))) {}

IncidentCommand::~IncidentCommand() { queue_->cancel(); }

void IncidentCommand::resume(const Config& config) {
  // A history that is no longer written would end the same incident at each start.
  if (config.service.incident_command.empty() || config.service.history_size == 0) return;
  for (const Status& record : read_latest_history(config.state_dir, kResumedBytes))
    detector_.add(record);
}

void IncidentCommand::take(const Config& config, const Status& record, const HeavyUsers* users) {
  if (config.service.incident_command.empty()) {
    detector_ = {};
    return;
  }
  const auto streams = [&](const std::string& storage, Work work) -> std::optional<ByUser> {
    const std::optional<MeasuredWork> measured = measured_work(config, storage, work);
    if (users == nullptr || !measured) return std::nullopt;
    return users->streams_on(measured->storage, measured->work);
  };
  for (Incident& incident : detector_.add(record, streams))
    queue_->push({config.service.incident_command, std::move(incident)}, threads_);
}

}  // namespace iogate
