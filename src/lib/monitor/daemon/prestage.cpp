#include "monitor/daemon/prestage.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/hash.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "monitor/sources/combine.hpp"

namespace iogate {
namespace {

/// Users choose the files, so the memory that they take is bounded, at about 10 MB.
constexpr std::size_t kRememberedFiles = 100'000;
/// A file that no job has wanted for this long may have left the disk cache again.
constexpr Seconds kRememberedFor = std::chrono::hours(1);
/// A command that hangs must not keep its place among the SE's PrestageConcurrency for good.
constexpr Seconds kCommandDeadline = std::chrono::minutes(10);
/// Only the first line of a complaint is used.
constexpr std::size_t kOutputLimit = std::size_t{1} << 20;

/// Users choose these names. Not every program knows "--", so a name that could pass for an
/// option, or for the "@file" that some read options from, is never passed.
bool is_plain_argument(std::string_view name) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  return !name.empty() && std::string_view("-+@ ").find(name[0]) == std::string_view::npos &&
         std::none_of(name.begin(), name.end(), is_control);
}

std::string run_command(const std::vector<std::string>& command,
                        const std::atomic<bool>& cancelled) {
  if (!is_plain_argument(command.back())) return "the name is not safe to pass to a command";
  ProcessOptions options;
  options.deadline = kCommandDeadline;
  options.output_limit = kOutputLimit;
  options.cancelled = &cancelled;
  try {
    const ProcessResult result = run_process(command, options);
    return result.status == 0 ? "" : describe_failure(command, result);
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

bool RecentKeys::renew(std::uint64_t key, Time now) {
  while (!oldest_first_.empty() && now - oldest_first_.front().second > lifetime_) {
    places_.erase(oldest_first_.front().first);
    oldest_first_.pop_front();
  }
  const auto place = places_.find(key);
  if (place == places_.end()) return false;
  place->second->second = now;
  oldest_first_.splice(oldest_first_.end(), oldest_first_, place->second);
  return true;
}

void RecentKeys::add(std::uint64_t key, Time now) {
  if (places_.size() >= capacity_) {
    places_.erase(oldest_first_.front().first);
    oldest_first_.pop_front();
  }
  places_[key] = oldest_first_.emplace(oldest_first_.end(), key, now);
}

Prestager::Prestager(DetachedThreads threads)
    : threads_(std::move(threads)), staged_(kRememberedFiles, kRememberedFor) {}

void Prestager::update(const Config& config, const std::vector<PrivateStatus::File>& wanted,
                       Time now, Log& log) {
  collect(now, log);
  for (const PrivateStatus::File& file : wanted) {
    const std::uint64_t key = mix(stable_hash(file.storage), stable_hash(file.name));
    if (staged_.renew(key, now)) continue;
    const std::optional<ResourceId> id = config.find_resource(file.storage);
    if (!id || config.resources[*id].prestage_command.empty()) continue;
    const ResourceConfig& storage = config.resources[*id];
    std::list<Run>& runs = running_[storage.name];
    if (static_cast<int>(runs.size()) >= storage.prestage_concurrency) continue;
    runs.push_back({file, start(storage.prestage_command, file.name)});
    staged_.add(key, now);
  }
}

void Prestager::collect(Time now, Log& log) {
  for (auto& [storage, runs] : running_) {
    PrestageCount& count = counts_[storage];
    runs.remove_if([&](Run& run) {
      if (run.problem.wait_for(Seconds(0)) != std::future_status::ready) return false;
      const std::string problem = run.problem.get();
      ++(problem.empty() ? count.succeeded : count.failed);
      if (!problem.empty()) {
        log.event(run.file.storage + " prestage",
                  fmt::format("{}: cannot prestage {}: {}", run.file.storage,
                              public_text(run.file.name), public_text(problem)),
                  now);
      }
      return true;
    });
  }
}

std::future<std::string> Prestager::start(std::vector<std::string> command,
                                          const std::string& name) const {
  command.push_back(name);
  const auto problem = std::make_shared<std::promise<std::string>>();
  std::future<std::string> result = problem->get_future();
  threads_.start([command = std::move(command), problem, cancelled = cancelled_] {
    problem->set_value(run_command(command, *cancelled));
  });
  return result;
}

}  // namespace iogate
