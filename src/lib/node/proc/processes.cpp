#include "node/proc/processes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/util/text.hpp"
#include "node/proc/proc.hpp"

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
constexpr double kNanosecond = 1e-9;

/// The fields of a "stat" that matter here.
struct Status {
  std::string name;
  char state = 0;
  double own_seconds = 0;
  double children_seconds = 0;
};

Status parse_status(std::string_view stat) {
  enum Field : std::size_t { kState = 0, kOwnUser = 11, kChildUser = 13, kFields = 15 };
  // A process chooses its name, brackets and all, so the fields begin after the last bracket.
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(") ");
  if (close == std::string_view::npos || open > close) return {};
  const std::vector<std::string_view> fields = split(stat.substr(close + 2), ' ');
  if (fields.size() < kFields || fields[kState].empty()) return {};
  const auto seconds = [&](Field user) {
    const double ticks =
        number_after(fields[user], "").value_or(0) + number_after(fields[user + 1], "").value_or(0);
    return ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
  };
  return {std::string(stat.substr(open + 1, close - open - 1)), fields[kState][0],
          seconds(kOwnUser), seconds(kChildUser)};
}

Counters read_counters(pid_t pid, std::string_view file, double cpu_seconds) {
  const std::string io = read_proc(pid, file);
  const auto bytes = [&](std::string_view key) { return number_after(io, key).value_or(0); };
  return {cpu_seconds, bytes("rchar: "), bytes("wchar: "), bytes("\nread_bytes: "),
          bytes("\nwrite_bytes: ")};
}

std::string thread_file(pid_t thread, std::string_view name) {
  return fmt::format("task/{}/{}", thread, name);
}

std::string read_runs(pid_t pid, pid_t thread) {
  const std::string runs = read_proc(pid, thread_file(thread, "schedstat"));
  return runs.starts_with("0 ") ? "" : runs;
}

/// Whether all that is known of it still holds. Waking takes a run, but being preempted does not.
bool has_slept(const Thread& thread, const std::string& runs) {
  return thread.state != 'R' && !runs.empty() && runs == thread.runs;
}

/// `status` is that of the process, if this is its only thread.
Thread read_thread(pid_t pid, pid_t id, std::string runs, const Status* status) {
  const Status own =
      status != nullptr ? *status : parse_status(read_proc(pid, thread_file(id, "stat")));
  Thread thread;
  thread.id = id;
  thread.state = own.state;
  thread.sleep = read_sleep(pid, id, own.state);
  // Ticks are too coarse for the first samples.
  const std::optional<double> exact = number_after(runs, "");
  thread.counters =
      read_counters(pid, thread_file(id, "io"), exact ? *exact * kNanosecond : own.own_seconds);
  thread.runs = std::move(runs);
  const std::string listed = read_proc(pid, thread_file(id, "children"));
  for (const std::string_view child : split(listed, ' ')) {
    if (const auto number = number_after(child, "")) {
      thread.children.push_back(static_cast<pid_t>(*number));
    }
  }
  return thread;
}

/// It stays on its mount, and apart from other paths.
std::string shortened(std::string path) {
  if (path.size() <= kMaxPathBytes) return path;
  return fmt::format("{}#{:x}", std::string_view(path).substr(0, kMaxPathBytes),
                     std::hash<std::string>()(path));
}

void read_descriptor(int fd, Process& process) {
  std::string target = read_proc_link(process.pid, fmt::format("fd/{}", fd));
  const auto inode = [&] { return static_cast<ino_t>(number_after(target, ":[").value_or(0)); };
  if (target.starts_with("socket:")) {
    process.sockets[fd] = inode();
    return;
  }
  const bool pipe = target.starts_with("pipe:");
  const bool endless = target == "/dev/zero" || target == "/dev/urandom" || target == "/dev/random";
  const bool file = target.starts_with('/') && !target.starts_with("/dev/") &&
                    !target.starts_with("/proc/") && !target.starts_with("/sys/");
  // The link's own mode shows how the descriptor was opened.
  struct stat link {};
  if (!(pipe || endless || file) ||
      lstat(fmt::format("/proc/{}/fd/{}", process.pid, fd).c_str(), &link) < 0) {
    return;
  }
  const bool readable = (link.st_mode & S_IRUSR) != 0;
  if (pipe) (readable ? process.pipes_read : process.pipes_written).insert(inode());
  if (endless && readable) process.reads_device = true;
  if (file)
    process.files[fd] = {shortened(std::move(target)), readable, (link.st_mode & S_IWUSR) != 0};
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
  all.erase(-1);
  for (const int fd : all) read_descriptor(fd, process);
}

/// `earlier` is the process at the previous sample, or an empty one.
Process read_process(pid_t pid, Process earlier, Budget& budget) {
  std::map<pid_t, std::pair<Thread*, std::string>> known;
  bool asleep = !earlier.threads.empty();
  for (Thread& thread : earlier.threads) {
    thread.added = {};
    known[thread.id] = {&thread, read_runs(pid, thread.id)};
    asleep = asleep && has_slept(thread, known[thread.id].second);
  }
  earlier.added = {};
  const std::size_t kept = descriptors_of(earlier);
  if (asleep && earlier.threads.size() <= budget.threads &&
      kept <= budget.descriptors + 2 * earlier.threads.size()) {
    budget.threads -= earlier.threads.size();
    budget.descriptors -= std::min(kept, budget.descriptors);
    return earlier;
  }

  Process process;
  process.pid = pid;
  const std::vector<int> ids = list_proc(pid, "task", std::min(budget.threads, kMaxEntries));
  budget.threads -= ids.size();
  for (const pid_t id : ids)
    known.try_emplace(id, nullptr, known.contains(id) ? "" : read_runs(pid, id));
  const Status status = parse_status(read_proc(pid, "stat"));
  process.name = status.name;
  process.counters = read_counters(pid, "io", status.own_seconds + status.children_seconds);
  for (const pid_t id : ids) {
    auto& [before, runs] = known[id];
    if (before != nullptr && has_slept(*before, runs)) {
      process.threads.push_back(std::move(*before));
      continue;
    }
    Thread thread = read_thread(pid, id, std::move(runs), ids.size() == 1 ? &status : nullptr);
    thread.added = thread.counters.since(before != nullptr ? before->counters : Counters());
    process.added += thread.added;
    process.threads.push_back(std::move(thread));
  }
  read_descriptors(process, budget);
  return process;
}

}  // namespace

Counters& Counters::operator+=(const Counters& other) {
  cpu_seconds += other.cpu_seconds;
  read += other.read;
  written += other.written;
  fetched += other.fetched;
  stored += other.stored;
  return *this;
}

Counters Counters::since(const Counters& earlier) const {
  const auto added = [&](double Counters::*figure) {
    return std::max(this->*figure - earlier.*figure, 0.0);
  };
  return {added(&Counters::cpu_seconds), added(&Counters::read), added(&Counters::written),
          added(&Counters::fetched), added(&Counters::stored)};
}

bool Process::has_thread_in(char state) const {
  return std::any_of(threads.begin(), threads.end(),
                     [state](const Thread& thread) { return thread.state == state; });
}

const std::vector<Process>& ProcessTree::read(const std::vector<pid_t>& roots) {
  std::map<pid_t, Process> earlier;
  for (Process& process : std::exchange(processes_, {})) earlier[process.pid] = std::move(process);
  Budget budget;
  budget.descriptors_each = std::clamp(kMaxDescriptors / std::max<std::size_t>(earlier.size(), 1),
                                       kFewestDescriptors, kMaxEntries);
  std::set<pid_t> seen;
  std::vector<pid_t> waiting(roots.rbegin(), roots.rend());
  while (!waiting.empty() && processes_.size() < kMaxProcesses && budget.threads > 0) {
    const pid_t pid = waiting.back();
    waiting.pop_back();
    if (!seen.insert(pid).second) continue;
    processes_.push_back(read_process(pid, std::move(earlier[pid]), budget));
    for (const Thread& thread : processes_.back().threads) {
      waiting.insert(waiting.end(), thread.children.begin(), thread.children.end());
    }
  }
  return processes_;
}

Counters ended_children(pid_t parent) {
  const Status status = parse_status(read_proc(parent, "stat"));
  const Counters all = read_counters(parent, "io", status.children_seconds);
  // The kernel gives a process's IO only together with its children's.
  Counters own;
  for (const pid_t thread : list_proc(parent, "task")) {
    own += read_counters(parent, thread_file(thread, "io"), 0);
  }
  return all.since(own);
}

}  // namespace iogate::node
