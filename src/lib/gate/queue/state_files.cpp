#include "gate/queue/state_files.hpp"

#include <sys/stat.h>

#include <set>
#include <unordered_map>

#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{4} << 20;

PrivateStatus without_repeats(PrivateStatus status) {
  std::set<std::pair<std::string, std::string>> listed;
  std::erase_if(status.prestage, [&](const PrivateStatus::File& file) {
    return !listed.emplace(file.storage, file.name).second;
  });
  return status;
}

}  // namespace

template <typename Use>
bool StateFiles::follow(Followed& file, const std::string& path, std::size_t max_bytes, Use use) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp) {
    file = {std::nullopt, fmt::format("cannot read {}: {}", path, errno_text())};
    return false;
  }
  if (std::exchange(file.stamp, stamp) == stamp) return false;
  // Opening a FIFO would hang.
  file.problem = failure_of(
      [&] { use(stamp->is_regular ? std::optional(read_file(path, max_bytes)) : std::nullopt); });
  if (!file.problem.empty()) file.problem.insert(0, path + ": ");
  return true;
}

bool StateFiles::read(const Config& config) {
  using Text = const std::optional<std::string>&;
  const bool readings =
      follow(snapshot_, snapshot_path(config.state_dir), kMaxBytes, [&](Text text) {
        if (text) take_snapshot(decode_snapshot(*text), config.stale_after);
      });
  const bool orders =
      follow(overrides_, overrides_path(config.state_dir), kMaxBytes,
             [&](Text text) { inputs_.overrides = text ? decode_overrides(*text) : Overrides{}; });
  const bool costs = read_costs(config);
  return read_live_jobs(config) || readings || orders || costs;
}

bool StateFiles::read_costs(const Config& config) {
  if (config.job_service.addresses.empty()) {
    costs_ = {};
    return std::exchange(inputs_.costs, nullptr) != nullptr;
  }
  return follow(costs_, costs_path(config.state_dir), kMaxCostsBytes,
                [&](const std::optional<std::string>& text) {
                  inputs_.costs =
                      text ? std::make_shared<const Costs>(Costs::decode(*text)) : nullptr;
                });
}

bool StateFiles::read_live_jobs(const Config& config) {
  if (config.job_service.addresses.empty()) {
    live_jobs_ = {};
    return std::exchange(inputs_.measurements, nullptr) != nullptr;
  }
  const std::string path = live_jobs_path(config.state_dir);
  return follow(live_jobs_, path, kMaxLiveJobsBytes, [&](const std::optional<std::string>& text) {
    if (!text) return;
    LiveJobs live = decode_live_jobs(*text);
    const Time taken_at = steady_time_of(live.time);
    inputs_.measurements = std::make_shared<const Inputs::Measurements>(
        Inputs::Measurements{std::move(live), taken_at});
  });
}

bool StateFiles::read_delays(const Config& config) {
  if (config.job_service.addresses.empty()) {
    delay_file_ = {};
    return std::exchange(delays_, nullptr) != nullptr;
  }
  const std::string path = delays_path(config.state_dir);
  return follow(delay_file_, path, kMaxDelayFileBytes, [&](const std::optional<std::string>& text) {
    delays_ = text ? std::make_shared<const std::vector<Delay>>(decode_delays(*text)) : nullptr;
    // A monitor that has just started takes only what is written after its own list.
    written_allowances_.clear();
  });
}

void StateFiles::take_snapshot(const Snapshot& snapshot, Seconds stale_after) {
  std::unordered_map<std::string_view, const Inputs::Reading*> before;
  for (const Inputs::Reading& reading : inputs_.readings) before[reading.entry.name] = &reading;
  std::vector<Inputs::Reading> readings;
  for (const SnapshotEntry& entry : snapshot) {
    Inputs::Reading reading{entry, steady_time_of(entry.time)};
    // The monitor writes every entry again when any one changes.
    const auto old = before.find(entry.name);
    if (old != before.end() && old->second->entry.time == entry.time) {
      reading.taken_at = old->second->taken_at;
    }
    if (entry.time > wall_now() + stale_after) {
      reading.entry = {
          .name = entry.name, .time = entry.time, .problem = "the reading is dated in the future"};
    }
    readings.push_back(std::move(reading));
  }
  inputs_.readings = std::move(readings);
}

void StateFiles::write(const Config& config, const Status& status,
                       const PrivateStatus* private_status) {
  mkdir(config.state_dir.c_str(), 0755);
  write_problem_ = failure_of([&] {
    replace_file(status_path(config.state_dir), to_json(status).dump(), 0644);
    if (private_status == nullptr) return;
    const std::string text = encode_private_status(without_repeats(*private_status));
    if (text == written_private_status_) return;
    replace_file(private_status_path(config.state_dir), text, 0640);
    written_private_status_ = text;
  });
}

void StateFiles::write(const Config& config, const std::vector<Allowance>& allowances) {
  if (allowances.empty() || allowances == written_allowances_) return;
  write_problem_ = failure_of([&] {
    replace_file(allowances_path(config.state_dir), encode_allowances(allowances), 0640);
    written_allowances_ = allowances;
  });
}

bool StateFiles::write(const Config& config, const std::vector<Run>& runs) {
  runs_problem_ = failure_of([&] { append_runs(config.state_dir, runs); });
  return runs_problem_.empty();
}

void StateFiles::forget_versions() {
  snapshot_.stamp = overrides_.stamp = live_jobs_.stamp = costs_.stamp = delay_file_.stamp =
      std::nullopt;
  written_private_status_.clear();
}

std::string StateFiles::problem() const {
  std::vector<std::string> problems{snapshot_.problem, overrides_.problem,  live_jobs_.problem,
                                    costs_.problem,    delay_file_.problem, write_problem_,
                                    runs_problem_};
  std::erase(problems, "");
  return join(problems, "; ");
}

}  // namespace iogate
