#include "plugin/spank/meter.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/config/learn_config.hpp"
#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

/// A job that sleeps while it moves more bytes a second than this is waiting for them.
constexpr double kFlowing = 100e3;
/// Fewer bytes than this in one interval do not show where a job's reads come from.
constexpr double kTelling = 256e3;
/// By this age a step is in its cgroups.
constexpr Seconds kSettled{5};
constexpr Seconds kShortestInterval{0.001};

/// The first candidate, unless a later one has seen clearly more.
Figure best_of(std::initializer_list<std::pair<std::optional<double>, Evidence>> candidates) {
  constexpr double kClearlyMore = 1.25;
  Figure best;
  for (const auto& [value, evidence] : candidates) {
    if (value && (best.evidence == Evidence::kNone || *value > best.value * kClearlyMore)) {
      best = {*value, evidence};
    }
  }
  return best;
}

bool reads_file(const Process& process) {
  return std::any_of(process.files.begin(), process.files.end(), [](const auto& entry) {
    const auto& [fd, file] = entry;
    return file.readable && fd != kScriptDescriptor && !file.path.ends_with("/slurm_script");
  });
}

/// Whether all that the process can be reading is a device or another process of the job.
bool reads_no_storage(const Process& process, const std::set<ino_t>& own_pipes) {
  const bool piped = std::any_of(process.pipes_read.begin(), process.pipes_read.end(),
                                 [&](ino_t pipe) { return own_pipes.contains(pipe); });
  return !reads_file(process) && (piped || process.reads_device);
}

}  // namespace

Meter::Meter(StepCgroups cgroups, Peers peers)
    : cgroups_(std::move(cgroups)),
      sockets_(peers),
      stream_rate_(LearnConfig().stream_rate),
      stepd_(getpid()) {}

void Meter::use(traffic::StorageMap map, double stream_rate) {
  map_ = std::move(map);
  stream_rate_ = stream_rate;
}

void Meter::add_task(pid_t task) {
  if (tasks_.empty()) {
    started_ = sampled_ = read_at_ = steady_now();
    before_ = ended_ = totals_ = ended_children(stepd_);
    cgroups_.locate(task);
  }
  tasks_.push_back(task);
}

void Meter::remove_task(pid_t task) {
  if (std::erase(tasks_, task) == 0) return;
  task_has_ended_ = true;
  if (!tasks_.empty()) return;
  take_sample(Seconds(0));
  // Slurm removes the cgroups soon after the last task.
  cgroup_cpu_ = cgroups_.cpu_seconds();
  cgroup_bytes_ = cgroups_.io_bytes();
  cgroup_stall_ = cgroups_.stall_seconds();
}

void Meter::sample(Seconds paused) {
  if (tasks_.empty()) return;
  // Slurm may still be moving the task into its cgroups.
  if (wall() < kSettled) cgroups_.locate(tasks_.front());
  take_sample(paused);
}

void Meter::repeat_sample() {
  if (tasks_.empty()) return;
  for (auto& [owner, activity] : tally_.by_owner) activity.read_bytes = activity.written_bytes = 0;
  const Time previous = std::exchange(sampled_, steady_now());
  count_traffic(tally_, sampled_ - previous);
}

bool Meter::has_terminal() const {
  return !tasks_.empty() && read_proc_link(tasks_.front(), "fd/0").starts_with("/dev/pts/");
}

std::vector<pid_t> Meter::processes() const {
  if (tasks_.empty()) return {};
  std::vector<pid_t> all = roots();
  for (const Process& process : tree_.latest()) all.push_back(process.pid);
  return all;
}

std::vector<pid_t> Meter::roots() const {
  std::vector<pid_t> roots = tasks_;
  for (const pid_t member : cgroups_.members()) {
    if (member != stepd_) roots.push_back(member);
  }
  return roots;
}

void Meter::take_sample(Seconds paused) {
  if (std::exchange(task_has_ended_, false)) ended_ = ended_children(stepd_);
  const std::vector<Process>& processes = tree_.read(roots());
  Counters now = ended_;
  Counters seen;
  for (const Process& process : processes) {
    now += process.counters;
    seen += process.added;
  }
  // A process that nobody waits for takes its counters with it, so the totals never fall.
  const Counters added = now.since(totals_);
  totals_ += added;
  // Threads are read after their process, so they may be ahead of it until the next sample.
  const Counters unseen = added.since(seen).since(std::exchange(ahead_, seen.since(added)));

  const Time previous = std::exchange(sampled_, steady_now());
  const Seconds running = sampled_ - std::exchange(read_at_, sampled_) - paused;
  const traffic::Interval interval{sampled_, std::max(running, kShortestInterval), stream_rate_};
  const double carried = sockets_.bytes();
  Tally tally;
  sockets_.sample(interval, processes, unseen, map_, tally);
  files_.sample(interval, processes, unseen, map_, tally);
  // Nothing is left to see once the tasks have ended, so the sample before stands for this one.
  if (tasks_.empty()) {
    for (const auto& [owner, earlier] : tally_.by_owner) {
      traffic::Activity& activity = tally.by_owner[owner];
      activity.streams = std::max(activity.streams, earlier.streams);
      activity.waiting = activity.waiting || earlier.waiting;
    }
  }
  count_traffic(tally, sampled_ - previous);
  tally_ = std::move(tally);

  const double flowing = kFlowing * interval.length.count();
  const auto any_in = [&](char state) {
    return std::any_of(processes.begin(), processes.end(),
                       [state](const Process& process) { return process.has_thread_in(state); });
  };
  // The kernel's own locks cause disk sleep too, above all in a job that forks a lot.
  const double file_bytes = count_reads(processes, added.read) + added.fetched + added.stored;
  const bool on_files = file_bytes > flowing && any_in('D');
  const bool on_network = sockets_.bytes() - carried > flowing;
  if (!any_in('R') && (on_network || on_files)) waited_ += interval.length;
}

void Meter::count_traffic(const Tally& tally, Seconds length) {
  std::set<std::string> awaited;
  for (auto& [storage, total] : by_storage_) total.streams_now = 0;
  for (const auto& [owner, activity] : tally.by_owner) {
    const double bytes = activity.read_bytes + activity.written_bytes;
    if (bytes == 0 && activity.streams == 0) continue;
    service::Traffic& total = by_storage_[owner.storage];
    total.storage = owner.storage;
    total.read_bytes += activity.read_bytes;
    total.written_bytes += activity.written_bytes;
    total.stream_seconds += activity.streams * length.count();
    total.streams_now += activity.streams;
    if (activity.waiting) awaited.insert(owner.storage);
    if (owner.is_storage()) on_storage_.add({bytes, activity.streams * length.count()});
  }
  for (const std::string& storage : awaited) by_storage_[storage].wait_seconds += length.count();
}

std::vector<service::Traffic> Meter::traffic() const {
  std::vector<service::Traffic> totals;
  for (const auto& [storage, total] : by_storage_) totals.push_back(total);
  return totals;
}

/// The kernel counts reads of /dev/zero and pipes like those of files. The processes that are alive
/// show how the interval's `bytes` divide; when they have just ended, the previous interval does.
double Meter::count_reads(const std::vector<Process>& processes, double bytes) {
  std::set<ino_t> own_pipes;
  for (const Process& process : processes) {
    // A program that wakes itself through a pipe has both ends.
    std::set_difference(process.pipes_written.begin(), process.pipes_written.end(),
                        process.pipes_read.begin(), process.pipes_read.end(),
                        std::inserter(own_pipes, own_pipes.end()));
  }
  double seen = 0;
  double made_up = 0;
  double from_files = 0;
  for (const Process& process : processes) {
    const double added = process.added.read;
    seen += added;
    if (reads_no_storage(process, own_pipes)) made_up += added;
    if (reads_file(process)) from_files += added;
  }
  const bool telling = seen >= kTelling;
  file_reads_ += bytes * (1 - (telling ? made_up / seen : made_up_share_));
  made_up_share_ = telling ? made_up / seen : 0;
  return from_files;
}

Measurement Meter::result() const {
  const double stored = totals_.stored - before_.stored;
  const auto carried = sockets_.bytes() > 0 ? std::optional(sockets_.bytes()) : std::nullopt;
  // The sources overlap, as a download is also a read and a write, so they are not added up.
  return {wall(),
          best_of({{cgroup_cpu_, Evidence::kCgroup},
                   {totals_.cpu_seconds - before_.cpu_seconds, Evidence::kProcesses}}),
          best_of({{cgroup_bytes_, Evidence::kCgroup},
                   {carried, Evidence::kSockets},
                   {totals_.fetched - before_.fetched + stored, Evidence::kProcesses},
                   {file_reads_ + stored, Evidence::kSyscalls}}),
          best_of({{cgroup_stall_, Evidence::kCgroup}, {waited_.count(), Evidence::kSamples}}),
          on_storage_};
}

}  // namespace iogate::node
