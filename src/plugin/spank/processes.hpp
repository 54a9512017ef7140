#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace iogate::node {

/// What the kernel counts for every process, with or without cgroups.
struct Counters {
  double cpu_seconds = 0;
  /// Bytes that read() and its kin returned, from any source.
  double read = 0;
  /// Bytes that a file system fetched, or was given to store.
  double fetched = 0;
  double stored = 0;

  Counters& operator+=(const Counters& other);
};

struct Process {
  pid_t pid = 0;
  /// Including the children that it has waited for.
  Counters counters;
  /// Its living threads' part of Counters::read.
  double own_read = 0;
  bool runnable = false;
  bool in_disk_sleep = false;

  /// What it has open for reading: a file, or an endless device such as /dev/zero.
  bool reads_file = false;
  bool reads_device = false;
  /// Inodes.
  std::set<ino_t> pipes_read, pipes_written, sockets;
};

/// The text of a file under /proc; empty if its process has gone.
std::string read_proc(pid_t pid, std::string_view file);

/// The number after the first `key` in the text.
std::optional<double> number_after(std::string_view text, std::string_view key);

/// These processes and their descendants. A parent is read before its children, so a child that
/// ends meanwhile is never counted twice. No file of the job is touched, as its storage may hang.
std::vector<Process> read_processes(const std::vector<pid_t>& roots);

/// The counters of the children that a process has waited for.
Counters ended_children(pid_t parent);

}  // namespace iogate::node
