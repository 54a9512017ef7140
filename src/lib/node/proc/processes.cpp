#include "node/proc/processes.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "common/util/text.hpp"

namespace iogate::node {
namespace {

/// These bound the work and the memory of one sample, whatever the job does.
constexpr std::size_t kMaxProcesses = 4096;
constexpr std::size_t kMaxThreads = 8192;
constexpr std::size_t kMaxDescriptors = 4096;
/// Far longer than the path of any mount.
constexpr std::size_t kMaxPathBytes = 400;
/// The standard streams, and one more.
constexpr std::size_t kFewestDescriptors = 4;
/// Within this many seconds of its start, a process is among its parent's children.
constexpr double kLongestFork = 0.1;
constexpr double kNanosecond = 1e-9;
constexpr double kMicrosecond = 1e-6;

constexpr std::array kCounters{&Counters::cpu_seconds, &Counters::read,   &Counters::written,
                               &Counters::fetched,     &Counters::stored, &Counters::reads,
                               &Counters::writes};

/// The fields of a "stat" that matter here.
struct Status {
  std::string name;
  /// With that of the children that it has waited for.
  double cpu_seconds = 0;
  /// Since the boot, in the middle of its tick.
  double start_seconds = 0;
  double threads = 0;
};

Status parse_status(std::string_view stat) {
  enum Field : std::size_t { kFirstTime = 11, kLastTime = 14, kThreads = 17, kStart = 19 };
  // A process chooses its name, brackets and all, so the fields begin after the last bracket.
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(") ");
  if (close == std::string_view::npos || open > close) return {};
  const std::vector<std::string_view> fields = split(stat.substr(close + 2), ' ');
  if (fields.size() <= kStart) return {};
  const auto number = [&](std::size_t field) {
    return number_after(fields[field], "").value_or(0);
  };
  double ticks = 0;
  for (std::size_t field = kFirstTime; field <= kLastTime; ++field) ticks += number(field);
  static const double tick = 1 / static_cast<double>(sysconf(_SC_CLK_TCK));
  return {.name = std::string(stat.substr(open + 1, close - open - 1)),
          .cpu_seconds = ticks * tick,
          .start_seconds = (number(kStart) + 0.5) * tick,
          .threads = number(kThreads)};
}

Counters parse_counters(std::string_view io) {
  const auto figure = [&](std::string_view key) { return number_after(io, key).value_or(0); };
  return {.read = figure("rchar: "),
          .written = figure("wchar: "),
          .fetched = figure("\nread_bytes: "),
          .stored = figure("\nwrite_bytes: "),
          .reads = figure("syscr: "),
          .writes = figure("syscw: ")};
}

std::string thread_file(pid_t thread, std::string_view name) {
  return fmt::format("task/{}/{}", thread, name);
}

/// Brings the scheduler's counts up to date, and with them `has_run`.
void read_schedule(pid_t pid, Thread& thread, ProcFiles& files) {
  const std::string text = files.read(pid, thread.id, "schedstat");
  char* rest = nullptr;
  Schedule& schedule = thread.schedule;
  const double running = static_cast<double>(std::strtoull(text.c_str(), &rest, 10)) * kNanosecond;
  const double queued = static_cast<double>(std::strtoull(rest, &rest, 10)) * kNanosecond;
  const auto runs = static_cast<double>(std::strtoull(rest, &rest, 10));
  // Waking takes a run, but being preempted does not. Some kernels keep no counts.
  thread.has_run = thread.state == 'R' || runs == 0 || runs != schedule.runs;
  if (runs > 0) schedule = {running, queued, runs, schedule.sleeps};
}

/// For one that has run.
void read_thread(Process& process, Thread& thread, ProcFiles& files) {
  constexpr std::size_t kLongList = 4000;
  constexpr double kKibibyte = 1024;
  constexpr std::string_view kState = "\nState:\t";
  const pid_t pid = process.pid;
  thread.sleep = parse_sleep(files.read(pid, thread.id, "syscall"));
  const std::string status = files.read(pid, thread.id, "status");
  const std::size_t state = status.find(kState);
  thread.state = state == std::string::npos ? 'X' : status[state + kState.size()];
  // The call is read first, and a sleep that has ended since then still counts as seen. Lustre
  // sleeps in the idle state.
  const bool sleeps = thread.state == 'S' || thread.state == 'D' || thread.state == 'I';
  if (!sleeps && thread.state != 'R') thread.sleep = {.kind = Sleep::Kind::kOther};
  // It has fallen asleep between the two reads, and must be read again at the next sample.
  if (sleeps && thread.sleep.kind == Sleep::Kind::kNone) thread.schedule.runs = 0;
  thread.schedule.sleeps =
      number_after(status, "\nvoluntary_ctxt_switches:").value_or(thread.schedule.sleeps);
  if (const auto mapped = number_after(status, "\nRssFile:"))
    process.mapped_bytes = *mapped * kKibibyte;
  thread.added = parse_counters(files.read(pid, thread.id, "io")).since(thread.counters);
  thread.counters += thread.added;
  std::string listed = files.read(pid, thread.id, "children");
  if (listed.size() > kLongList) listed = read_long_proc(pid, thread_file(thread.id, "children"));
  thread.children.clear();
  for (const std::string_view child : split(listed, ' ')) {
    if (const auto number = number_after(child, ""))
      thread.children.push_back(static_cast<pid_t>(*number));
  }
}

/// It stays on its mount, and apart from other paths.
std::string shortened(std::string path) {
  if (path.size() <= kMaxPathBytes) return path;
  return fmt::format("{}#{:x}", std::string_view(path).substr(0, kMaxPathBytes),
                     std::hash<std::string>()(path));
}

/// `earlier` has the files of the previous sample.
void read_descriptor(int fd, const std::map<int, OpenFile>& earlier, Process& process) {
  const std::string target = shortened(read_proc_link(process.pid, fmt::format("fd/{}", fd)));
  const auto inode = [&] { return static_cast<ino_t>(number_after(target, ":[").value_or(0)); };
  if (target.starts_with("socket:")) process.sockets[fd] = inode();
  if (const auto known = earlier.find(fd); known != earlier.end() && known->second.path == target) {
    process.files.insert(*known);
    return;
  }
  const bool pipe = target.starts_with("pipe:");
  const bool file = target.starts_with('/') && !target.starts_with("/dev/") &&
                    !target.starts_with("/proc/") && !target.starts_with("/sys/");
  // The link's own mode shows how the descriptor was opened.
  struct stat link {};
  if (!(pipe || file) || lstat(fmt::format("/proc/{}/fd/{}", process.pid, fd).c_str(), &link) < 0)
    return;
  const bool readable = (link.st_mode & S_IRUSR) != 0;
  if (pipe) (readable ? process.pipes_read : process.pipes_written).insert(inode());
  if (file) process.files[fd] = {target, readable, (link.st_mode & S_IWUSR) != 0};
}

std::size_t descriptors_of(const Process& process) {
  return process.files.size() + process.sockets.size() + process.pipes_read.size() +
         process.pipes_written.size();
}

/// What is left for the rest of one sample.
struct Budget {
  std::size_t threads = kMaxThreads;
  std::size_t descriptors = kMaxDescriptors;
  /// So that the first few processes do not use them all.
  std::size_t descriptors_each = kMaxEntries;
};

/// Those that its threads sleep on are always read, and as many others as the budget allows.
void read_descriptors(Process& process, Budget& budget) {
  const std::vector<int> listed =
      list_proc(process.pid, "fd", std::min(budget.descriptors, budget.descriptors_each));
  budget.descriptors -= listed.size();
  std::set<int> all(listed.begin(), listed.end());
  for (const Thread& thread : process.threads)
    all.insert({thread.sleep.fd, thread.sleep.target_fd});
  const std::map<int, OpenFile> earlier = std::exchange(process.files, {});
  process.sockets.clear();
  process.pipes_read.clear();
  process.pipes_written.clear();
  for (const int fd : all) {
    if (fd >= 0) read_descriptor(fd, earlier, process);
  }
}

/// Drops the threads that have ended, and adds new ones.
void list_threads(Process& process, const std::vector<pid_t>& ids, ProcFiles& files) {
  process.has_turnover = !std::ranges::equal(ids, process.threads, {}, {}, &Thread::id);
  if (!process.has_turnover) return;
  std::map<pid_t, Thread> known;
  for (Thread& thread : std::exchange(process.threads, {})) known[thread.id] = std::move(thread);
  for (const pid_t id : ids) {
    Thread& thread = process.threads.emplace_back(std::move(known[id]));
    thread.id = id;
    if (thread.is_new) read_schedule(process.pid, thread, files);
  }
}

/// What it has done so far is not news.
void start_afresh(Thread& thread) {
  thread.earlier_schedule = thread.schedule;
  thread.added = {};
  thread.is_new = false;
}

double seconds_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * kNanosecond;
}

/// Brings a process up to date. One that is new has only its pid. `previous` is the time of the
/// previous sample, as Status has times.
void read_process(Process& process, double previous, Budget& budget, ProcFiles& files) {
  const pid_t pid = process.pid;
  process.has_turnover = false;
  for (Thread& thread : process.threads) {
    start_afresh(thread);
    read_schedule(pid, thread, files);
  }
  const std::size_t kept = descriptors_of(process);
  const std::size_t threads = process.threads.size();
  if (threads > 0 && threads <= budget.threads && kept <= budget.descriptors + 2 * threads &&
      std::ranges::none_of(process.threads, &Thread::has_run)) {
    budget.threads -= threads;
    budget.descriptors -= std::min(kept, budget.descriptors);
    return;
  }
  const Status status = parse_status(files.read(pid, 0, "stat"));
  process.name = status.name;
  process.counters = parse_counters(files.read(pid, 0, "io"));
  process.counters.cpu_seconds = status.cpu_seconds;
  list_threads(process,
               status.threads == 1 ? std::vector{pid}
                                   : list_proc(pid, "task", std::min(budget.threads, kMaxEntries)),
               files);
  budget.threads -= process.threads.size();
  for (Thread& thread : process.threads) {
    if (thread.has_run) read_thread(process, thread, files);
    // The kernel's list of children can skip one as another ends. Its past has been counted.
    if (threads == 0 && status.start_seconds < previous - kLongestFork) start_afresh(thread);
  }
  read_descriptors(process, budget);
}

}  // namespace

Counters& Counters::operator+=(const Counters& other) {
  for (double Counters::*figure : kCounters) this->*figure += other.*figure;
  return *this;
}

Counters Counters::since(const Counters& earlier) const {
  Counters added;
  for (double Counters::*figure : kCounters)
    added.*figure = std::max(this->*figure - earlier.*figure, 0.0);
  return added;
}

Counters Process::added() const {
  Counters sum;
  for (const Thread& thread : threads) sum += thread.added;
  return sum;
}

const std::vector<Process>& ProcessTree::read(const std::vector<pid_t>& roots) {
  std::map<pid_t, Process> earlier;
  for (Process& process : std::exchange(processes_, {})) earlier[process.pid] = std::move(process);
  const double previous = std::exchange(read_at_, seconds_since_boot());
  Budget budget;
  budget.descriptors_each = std::clamp(kMaxDescriptors / std::max<std::size_t>(earlier.size(), 1),
                                       kFewestDescriptors, kMaxEntries);
  std::set<pid_t> seen;
  std::vector<pid_t> waiting(roots.rbegin(), roots.rend());
  while (!waiting.empty() && processes_.size() < kMaxProcesses && budget.threads > 0) {
    const pid_t pid = waiting.back();
    waiting.pop_back();
    if (!seen.insert(pid).second) continue;
    Process& process = processes_.emplace_back(std::move(earlier[pid]));
    process.pid = pid;
    read_process(process, previous, budget, files_);
    for (const Thread& thread : process.threads)
      waiting.insert(waiting.end(), thread.children.begin(), thread.children.end());
    if (process.threads.empty()) processes_.pop_back();
  }
  files_.end_sample();
  return processes_;
}

double age_of(pid_t pid, pid_t thread) {
  const Status status = parse_status(read_proc(pid, thread_file(thread, "stat")));
  return status.threads == 0 ? 0 : seconds_since_boot() - status.start_seconds;
}

const Counters& EndedChildren::read() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  // Every process has had a page fault, so this shows whether another has ended.
  if (std::exchange(faults_, usage.ru_minflt) == usage.ru_minflt) return counters_;
  // The kernel gives a process's IO only together with its children's. That is read first, so what
  // the threads do meanwhile is never taken for the children's.
  const pid_t self = getpid();
  const Counters all = parse_counters(read_proc(self, "io"));
  Counters own;
  for (const pid_t thread : list_proc(self, "task"))
    own += parse_counters(read_proc(self, thread_file(thread, "io")));
  counters_ = all.since(own);
  counters_.cpu_seconds =
      static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
      static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * kMicrosecond;
  return counters_;
}

}  // namespace iogate::node
