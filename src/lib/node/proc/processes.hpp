#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "node/proc/sleep.hpp"
#include "node/traffic/pace.hpp"

namespace iogate::node {

/// What the kernel counts for every process and thread, with or without cgroups.
struct Counters {
  double cpu_seconds = 0;
  /// Bytes that read(), write() and their kin moved, wherever from or to.
  double read = 0;
  double written = 0;
  /// Bytes that a file system fetched, or was given to store.
  double fetched = 0;
  double stored = 0;

  Counters& operator+=(const Counters& other);
  /// What has been added to `earlier`. No figure is negative.
  Counters since(const Counters& earlier) const;
};

struct Thread {
  pid_t id = 0;
  /// Its letter in "stat".
  char state = 0;
  Sleep sleep;
  Counters counters;
  /// Since the previous sample.
  Counters added;
  /// The scheduler's counts, which change whenever it runs. Empty if the kernel keeps none.
  std::string runs;
  std::vector<pid_t> children;
};

/// bash keeps its script open on this descriptor.
inline constexpr int kScriptDescriptor = 255;

/// A file or folder outside /dev, /proc and /sys.
struct OpenFile {
  /// The end of a very long one is replaced by a hash.
  std::string path;
  bool readable = false;
  bool writable = false;
};

struct Process {
  pid_t pid = 0;
  std::string name;
  /// Including the children that it has waited for.
  Counters counters;
  std::vector<Thread> threads;
  /// What its living threads have added since the previous sample.
  Counters added;

  /// By descriptor; a socket is its inode. Of a step that has thousands, only some are here.
  std::map<int, OpenFile> files;
  std::map<int, ino_t> sockets;
  /// It has an endless device such as /dev/zero open for reading.
  bool reads_device = false;
  /// Inodes.
  std::set<ino_t> pipes_read, pipes_written;

  bool has_thread_in(char state) const;
  traffic::CpuUse cpu() const { return {has_thread_in('R'), Seconds(added.cpu_seconds)}; }
};

/// Reads a step's processes from sample to sample. One that has not run costs one small read.
class ProcessTree {
 public:
  /// These processes and their descendants. A parent is read before its children, so a child that
  /// ends meanwhile is never counted twice. No file of the job is touched, as its storage may hang.
  const std::vector<Process>& read(const std::vector<pid_t>& roots);
  const std::vector<Process>& latest() const { return processes_; }

 private:
  std::vector<Process> processes_;
};

/// The counters of the children that a process has waited for.
Counters ended_children(pid_t parent);

}  // namespace iogate::node
