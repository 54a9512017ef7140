#include "plugin/spank/processes.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace iogate::node {
namespace {

constexpr std::size_t kMaxProcBytes = std::size_t{1} << 20;
/// These bound the work of one sample, whatever the job does.
constexpr std::size_t kMaxProcesses = 4096;
constexpr std::size_t kMaxEntries = 1024;
/// bash keeps its script open on this descriptor.
constexpr std::string_view kScriptDescriptor = "255";

/// Fields of /proc/PID/stat, counted from the one after the name.
enum StatField : std::size_t { kState = 0, kOwnUser = 11, kChildUser = 13, kFields = 15 };

std::vector<std::string> entries_of(pid_t pid, std::string_view folder) {
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(
      opendir(fmt::format("/proc/{}/{}", pid, folder).c_str()), close);
  std::vector<std::string> names;
  while (listing && names.size() < kMaxEntries) {
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

/// A process chooses its name, brackets and all, so the fields begin after the last bracket.
std::vector<std::string_view> stat_fields(std::string_view stat) {
  std::vector<std::string_view> fields = split(trim(stat.substr(stat.rfind(')') + 1)), ' ');
  fields.resize(kFields);
  return fields;
}

Counters counters_of(pid_t pid, StatField first_time) {
  const std::string stat = read_proc(pid, "stat");
  const std::vector<std::string_view> fields = stat_fields(stat);
  double ticks = 0;
  for (std::size_t i = first_time; i < kFields; ++i) ticks += parse_number(fields[i]).value_or(0);
  const std::string io = read_proc(pid, "io");
  return {ticks / static_cast<double>(sysconf(_SC_CLK_TCK)),
          number_after(io, "rchar: ").value_or(0), number_after(io, "\nread_bytes: ").value_or(0),
          number_after(io, "\nwrite_bytes: ").value_or(0)};
}

void read_thread(const std::string& thread, Process& process, std::vector<pid_t>& children) {
  const auto file = [&](std::string_view name) {
    return read_proc(process.pid, fmt::format("task/{}/{}", thread, name));
  };
  const std::string stat = file("stat");
  const std::string_view state = stat_fields(stat)[kState];
  process.runnable = process.runnable || state == "R";
  process.in_disk_sleep = process.in_disk_sleep || state == "D";
  process.own_read += number_after(file("io"), "rchar: ").value_or(0);
  const std::string listed = file("children");
  for (const std::string_view child : split(listed, ' ')) {
    if (const auto pid = parse_number(child)) children.push_back(static_cast<pid_t>(*pid));
  }
}

void read_descriptor(const std::string& name, Process& process) {
  const std::string path = fmt::format("/proc/{}/fd/{}", process.pid, name);
  std::array<char, 64> start{};
  struct stat link {};
  if (readlink(path.c_str(), start.data(), start.size() - 1) < 0 ||
      lstat(path.c_str(), &link) < 0) {
    return;
  }
  const std::string_view target = start.data();
  const bool readable = (link.st_mode & S_IRUSR) != 0;
  const auto inode = [&] { return static_cast<ino_t>(number_after(target, ":[").value_or(0)); };
  if (target.starts_with("socket:")) {
    process.sockets.insert(inode());
  } else if (target.starts_with("pipe:")) {
    (readable ? process.pipes_read : process.pipes_written).insert(inode());
  } else if (target == "/dev/zero" || target == "/dev/urandom" || target == "/dev/random") {
    process.reads_device = process.reads_device || readable;
  } else if (readable && target.starts_with('/') && name != kScriptDescriptor) {
    const bool system = target.starts_with("/dev/") || target.starts_with("/proc/") ||
                        target.starts_with("/sys/") || target.ends_with("/slurm_script");
    process.reads_file = process.reads_file || !system;
  }
}

}  // namespace

Counters& Counters::operator+=(const Counters& other) {
  cpu_seconds += other.cpu_seconds;
  read += other.read;
  fetched += other.fetched;
  stored += other.stored;
  return *this;
}

std::string read_proc(pid_t pid, std::string_view file) {
  try {
    return read_file(fmt::format("/proc/{}/{}", pid, file), kMaxProcBytes);
  } catch (const Error&) {
    return {};
  }
}

std::optional<double> number_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + key.size());
  return parse_number(text.substr(0, text.find_first_not_of("0123456789")));
}

std::vector<Process> read_processes(const std::vector<pid_t>& roots) {
  std::vector<Process> processes;
  std::set<pid_t> seen;
  std::vector<pid_t> waiting(roots.rbegin(), roots.rend());
  while (!waiting.empty() && processes.size() < kMaxProcesses) {
    Process process;
    process.pid = waiting.back();
    waiting.pop_back();
    if (!seen.insert(process.pid).second) continue;
    process.counters = counters_of(process.pid, kOwnUser);
    for (const std::string& name : entries_of(process.pid, "task")) {
      read_thread(name, process, waiting);
    }
    for (const std::string& name : entries_of(process.pid, "fd")) read_descriptor(name, process);
    processes.push_back(std::move(process));
  }
  return processes;
}

Counters ended_children(pid_t parent) {
  Counters counters = counters_of(parent, kChildUser);
  // The kernel gives a process's IO only together with its children's.
  for (const std::string& thread : entries_of(parent, "task")) {
    const std::string io = read_proc(parent, fmt::format("task/{}/io", thread));
    counters.read -= number_after(io, "rchar: ").value_or(0);
    counters.fetched -= number_after(io, "\nread_bytes: ").value_or(0);
    counters.stored -= number_after(io, "\nwrite_bytes: ").value_or(0);
  }
  return counters;
}

}  // namespace iogate::node
