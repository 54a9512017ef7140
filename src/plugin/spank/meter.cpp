#include "plugin/spank/meter.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "plugin/spank/sockets.hpp"

namespace iogate::node {
namespace {

/// A job that sleeps while it moves more bytes a second than this is waiting for them.
constexpr double kFlowing = 100e3;
/// Fewer bytes than this in one interval do not show where a job's reads come from.
constexpr double kTelling = 256e3;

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

/// Whether all that the process can be reading is a device or another process of the job.
bool reads_no_storage(const Process& process, const std::set<ino_t>& own_pipes) {
  const bool piped = std::any_of(process.pipes_read.begin(), process.pipes_read.end(),
                                 [&](ino_t pipe) { return own_pipes.contains(pipe); });
  return !process.reads_file && (piped || process.reads_device);
}

}  // namespace

Meter::Meter(StepCgroups cgroups, bool watch_sockets)
    : cgroups_(std::move(cgroups)), watch_sockets_(watch_sockets), stepd_(getpid()) {}

void Meter::add_task(pid_t task) {
  if (tasks_.empty()) {
    started_ = sampled_ = steady_now();
    before_ = totals_ = ended_children(stepd_);
    cgroups_.locate(task);
  }
  tasks_.push_back(task);
}

bool Meter::remove_task(pid_t task) { return std::erase(tasks_, task) > 0 && tasks_.empty(); }

std::vector<pid_t> Meter::roots() const {
  std::vector<pid_t> roots = tasks_;
  for (const pid_t member : cgroups_.members()) {
    if (member != stepd_) roots.push_back(member);
  }
  return roots;
}

void Meter::sample() {
  if (!tasks_.empty()) cgroups_.locate(tasks_.front());
  Counters now = ended_children(stepd_);
  const std::vector<Process> processes = read_processes(roots());
  for (const Process& process : processes) now += process.counters;
  const double file_bytes =
      count_reads(processes, std::max(now.read - totals_.read, 0.0)) +
      std::max(now.fetched + now.stored - totals_.fetched - totals_.stored, 0.0);
  // A process that nobody waits for takes its counters with it.
  totals_ = {std::max(totals_.cpu_seconds, now.cpu_seconds), std::max(totals_.read, now.read),
             std::max(totals_.fetched, now.fetched), std::max(totals_.stored, now.stored)};

  const Time previous = std::exchange(sampled_, steady_now());
  const Seconds interval = sampled_ - previous;
  const double flowing = kFlowing * interval.count();
  const bool on_network = count_traffic(processes) > flowing;
  const auto any = [&](bool Process::*state) {
    return std::any_of(processes.begin(), processes.end(),
                       [state](const Process& process) { return process.*state; });
  };
  // The kernel's own locks cause disk sleep too, above all in a job that forks a lot.
  const bool on_files = file_bytes > flowing && any(&Process::in_disk_sleep);
  if (!any(&Process::runnable) && (on_network || on_files)) waited_ += interval;

  cgroup_cpu_ = std::max(cgroup_cpu_, cgroups_.cpu_seconds());
  cgroup_bytes_ = std::max(cgroup_bytes_, cgroups_.io_bytes());
  cgroup_stall_ = std::max(cgroup_stall_, cgroups_.stall_seconds());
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
  std::map<pid_t, double> latest;
  for (const Process& process : processes) {
    const double added = std::max(process.own_read - read_by_process_[process.pid], 0.0);
    latest[process.pid] = process.own_read;
    seen += added;
    if (reads_no_storage(process, own_pipes)) made_up += added;
    if (process.reads_file) from_files += added;
  }
  read_by_process_ = std::move(latest);
  const bool telling = seen >= kTelling;
  file_reads_ += bytes * (1 - (telling ? made_up / seen : made_up_share_));
  made_up_share_ = telling ? made_up / seen : 0;
  return from_files;
}

double Meter::count_traffic(const std::vector<Process>& processes) {
  if (!watch_sockets_) return 0;
  std::set<ino_t> sockets;
  for (const Process& process : processes) {
    sockets.insert(process.sockets.begin(), process.sockets.end());
  }
  std::map<ino_t, double> latest = tcp_bytes(sockets);
  double added = 0;
  for (const auto& [socket, bytes] : latest) {
    added += std::max(bytes - bytes_by_socket_[socket], 0.0);
  }
  // A socket that one sample has missed must not be counted anew by the next.
  for (const auto& [socket, bytes] : bytes_by_socket_) {
    if (sockets.contains(socket)) latest.emplace(socket, bytes);
  }
  bytes_by_socket_ = std::move(latest);
  traffic_ += added;
  return added;
}

Measurement Meter::result() const {
  const double stored = totals_.stored - before_.stored;
  const std::optional<double> traffic = traffic_ > 0 ? std::optional(traffic_) : std::nullopt;
  // The sources overlap, as a download is also a read and a write, so they are not added up.
  return {sampled_ - started_,
          best_of({{cgroup_cpu_, Evidence::kCgroup},
                   {totals_.cpu_seconds - before_.cpu_seconds, Evidence::kProcesses}}),
          best_of({{cgroup_bytes_, Evidence::kCgroup},
                   {traffic, Evidence::kSockets},
                   {totals_.fetched - before_.fetched + stored, Evidence::kProcesses},
                   {file_reads_ + stored, Evidence::kSyscalls}}),
          best_of({{cgroup_stall_, Evidence::kCgroup}, {waited_.count(), Evidence::kSamples}})};
}

}  // namespace iogate::node
