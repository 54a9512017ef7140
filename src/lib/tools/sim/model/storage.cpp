#include "tools/sim/model/storage.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::sim {
namespace {

/// Absorbs rounding, so that a task ends at the event computed for it.
constexpr Seconds kInstant{1e-6};

/// Other clients have their own work to do, so crowding them out gains little: like jobs with this
/// IO share, they hold more streams open when they are slowed down.
constexpr double kOutsideShare = 0.2;

/// Seconds of work done per second by a job with that IO share.
double progress_rate(double share, double speed) { return speed / (speed * (1 - share) + share); }

}  // namespace

void Storage::Lane::add(Id id, const Activity& activity, Seconds work) {
  tasks.push_back({progress + work, id, activity});
  std::push_heap(tasks.begin(), tasks.end());
  streams += activity.streams;
}

std::optional<Storage::Task> Storage::Lane::take_finished() {
  if (tasks.empty() || tasks.front().done > progress + kInstant) return std::nullopt;
  const Task task = tasks.front();
  std::pop_heap(tasks.begin(), tasks.end());
  tasks.pop_back();
  streams = tasks.empty() ? 0 : streams - task.activity.streams;
  return task;
}

std::optional<Seconds> Storage::Lane::remove(Id id) {
  const auto found = std::ranges::find(tasks, id, &Task::id);
  if (found == tasks.end()) return std::nullopt;
  const Seconds left = std::max(found->done - progress, kInstant);
  streams = tasks.size() == 1 ? 0 : streams - found->activity.streams;
  tasks.erase(found);
  std::make_heap(tasks.begin(), tasks.end());
  return left;
}

Storage::Storage(StorageSpec spec) : spec_(std::move(spec)) { advance(now_); }

void Storage::begin(Id id, const Activity& activity) {
  settled_ = false;
  if (activity.file != 0 && activity.file_read > Seconds(0)) {
    files_[activity.file].add(id, activity, std::min(activity.file_read, activity.runtime));
  } else {
    begin_body(id, activity);
  }
}

Seconds Storage::remove(Id id) {
  settled_ = false;
  std::optional<Seconds> left;
  for (Lane& lane : bodies_) left = left ? left : lane.remove(id);
  for (auto& [file, lane] : files_) left = left ? left : lane.remove(id);
  std::erase_if(files_, [](const auto& entry) { return entry.second.tasks.empty(); });
  return left.value_or(Seconds(0));
}

std::size_t Storage::lane_of(const Activity& activity) {
  return static_cast<std::size_t>(
      std::ceil(std::clamp(activity.io_share, 0.0, 1.0) * kShareSteps - 1e-9));
}

Storage::Totals Storage::totals_of(const Activity& activity) const {
  const std::size_t lane = lane_of(activity);
  if (lane == 0) return {};
  const double share = static_cast<double>(lane) / kShareSteps;
  const double work = bodies_.at(lane).progress.count();
  return {activity.demand() / share * (now_.count() - (1 - share) * work),
          activity.demand() * work};
}

void Storage::begin_body(Id id, Activity activity) {
  const auto step = static_cast<double>(lane_of(activity));
  // The share is rounded up to its lane's, and the demand is kept.
  activity.streams = step > 0 ? activity.demand() * kShareSteps / step : 0;
  bodies_.at(static_cast<std::size_t>(step)).add(id, activity, activity.runtime);
}

std::vector<Storage::Id> Storage::advance(Seconds time) {
  std::vector<Id> ended;
  for (auto next = next_event(); next && *next <= time; next = next_event()) {
    flow(*next - now_);
    now_ = *next;
    collect(ended);
  }
  flow(std::max(time - now_, Seconds(0)));
  now_ = std::max(now_, time);
  return ended;
}

std::optional<Seconds> Storage::next_event() {
  settle();
  return next_event_;
}

double Storage::streams() {
  settle();
  return streams_;
}

double Storage::throughput() {
  settle();
  return throughput_ * spec_.stream_rate;
}

int Storage::readers(std::uint32_t file) const {
  const auto lane = files_.find(file);
  return lane == files_.end() ? 0 : static_cast<int>(lane->second.tasks.size());
}

double Storage::open_streams(double speed) const {
  double open = epoch_.outside / (speed * (1 - kOutsideShare) + kOutsideShare);
  for (std::size_t step = 1; step < bodies_.size(); ++step) {
    if (bodies_[step].tasks.empty()) continue;
    const double share = static_cast<double>(step) / kShareSteps;
    open += bodies_[step].streams * share / (speed * (1 - share) + share);
  }
  for (const auto& [file, lane] : files_) {
    open += lane.streams / (spec_.cache_friendly ? static_cast<double>(lane.tasks.size()) : 1);
  }
  return open;
}

double Storage::stream_speed(double streams) const {
  const double scaled = std::max(streams / epoch_.capacity, 1e-9);
  return epoch_.speed * std::min(1.0, spec_.curve.throughput(scaled) / scaled);
}

// Speed and open streams depend on each other. Starting from the last speed finds the nearest
// balance, so storage that has collapsed stays so until enough load has gone.
void Storage::settle() {
  if (std::exchange(settled_, true)) return;
  for (int round = 0; round < 50; ++round) {
    streams_ = open_streams(speed_);
    const double before = std::exchange(speed_, stream_speed(streams_));
    if (std::abs(speed_ - before) < 1e-3 * speed_) break;
  }
  throughput_ = streams_ * speed_;
  next_event_.reset();
  if (next_epoch_ < spec_.epochs.size()) next_event_ = spec_.epochs[next_epoch_].from;
  const auto run_at = [&](Lane& lane, double rate) {
    lane.rate = rate;
    const Seconds end = now_ + std::max(lane.tasks.front().done - lane.progress, Seconds(0)) / rate;
    next_event_ = std::min(next_event_.value_or(end), end);
  };
  // Those who read a shared file are measured by this lane.
  bodies_.back().rate = speed_;
  for (std::size_t step = 0; step < bodies_.size(); ++step) {
    if (bodies_[step].tasks.empty()) continue;
    run_at(bodies_[step], progress_rate(static_cast<double>(step) / kShareSteps, speed_));
  }
  for (auto& [file, lane] : files_) {
    const auto readers = static_cast<double>(lane.tasks.size());
    const double limit =
        spec_.file_curve ? spec_.file_curve->throughput(readers) / readers : speed_;
    run_at(lane, std::min(speed_, limit));
    throughput_ -= lane.streams * (speed_ - lane.rate);
  }
}

void Storage::flow(Seconds span) {
  for (Lane& lane : bodies_) lane.progress += span * lane.rate;
  for (auto& [file, lane] : files_) lane.progress += span * lane.rate;
  bytes_ += throughput_ * spec_.stream_rate * span.count();
  if (streams_ > kOverload * optimum()) overloaded_ += span;
}

void Storage::collect(std::vector<Id>& ended) {
  settled_ = false;
  while (next_epoch_ < spec_.epochs.size() && spec_.epochs[next_epoch_].from <= now_) {
    epoch_ = spec_.epochs[next_epoch_++];
  }
  for (auto& [file, lane] : files_) {
    while (std::optional<Task> task = lane.take_finished()) {
      task->activity.runtime -= std::min(task->activity.file_read, task->activity.runtime);
      begin_body(task->id, task->activity);
    }
  }
  std::erase_if(files_, [](const auto& entry) { return entry.second.tasks.empty(); });
  for (Lane& lane : bodies_) {
    while (const std::optional<Task> task = lane.take_finished()) ended.push_back(task->id);
  }
}

}  // namespace iogate::sim
