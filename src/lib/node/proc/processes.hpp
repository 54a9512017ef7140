#pragma once

// The processes of a step or a command, with the kernel's counters and their open descriptors.

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "node/proc/proc.hpp"
#include "node/proc/sleep.hpp"

namespace iogate::node {

/// What the kernel counts for every thread, and hands on to the parent that waits for its process.
struct Counters {
  double cpu_seconds = 0;
  /// Bytes that read(), write() and their kin moved, wherever from or to.
  double read = 0;
  double written = 0;
  /// Bytes that a file system fetched, or was given to store. Not all of them count these.
  double fetched = 0;
  double stored = 0;
  /// The calls that have moved the first two.
  double reads = 0;
  double writes = 0;

  Counters& operator+=(const Counters& other);
  /// What has been added to `earlier`. No figure is negative.
  Counters since(const Counters& earlier) const;
};

/// The scheduler's counts for a thread. The rest of its time is sleep.
struct Schedule {
  double running_seconds = 0;
  /// It could have run, but had no CPU. This grows only when it gets one.
  double queued_seconds = 0;
  double runs = 0;
  /// Its voluntary context switches.
  double sleeps = 0;
};

struct Thread {
  pid_t id = 0;
  /// Its letter in "status".
  char state = 0;
  Sleep sleep;
  Schedule schedule;
  Counters counters;
  /// The first at the previous sample, and the growth of the second since then.
  Schedule earlier_schedule;
  Counters added;
  /// It was not there at the previous sample.
  bool is_new = true;
  /// If not, all but its time asleep is as at the previous sample.
  bool has_run = true;
  std::vector<pid_t> children;
};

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
  /// Including its threads that have ended, and the children that it has waited for.
  Counters counters;
  std::vector<Thread> threads;
  /// A thread has begun or ended since the previous sample.
  bool has_turnover = false;
  /// The pages of files that it has touched through its mappings.
  double mapped_bytes = 0;

  /// By descriptor; a socket is its inode. Of a step that has thousands, only some are here.
  std::map<int, OpenFile> files;
  std::map<int, ino_t> sockets;
  /// Inodes.
  std::set<ino_t> pipes_read, pipes_written;

  /// What its living threads have added since the previous sample.
  Counters added() const;
};

/// Reads a step's processes from sample to sample. A thread that has not run costs one small read.
class ProcessTree {
 public:
  /// These processes and their descendants. A parent is read before its children, so a child that
  /// ends meanwhile is never counted twice. No file of the job is touched, as its storage may hang.
  const std::vector<Process>& read(const std::vector<pid_t>& roots);
  const std::vector<Process>& latest() const { return processes_; }

 private:
  std::vector<Process> processes_;
  ProcFiles files_;
  double read_at_ = 0;
};

/// How long ago a thread began, give or take half of the kernel's tick. So it may be negative.
double age_of(pid_t pid, pid_t thread);

/// The counters of the children that this process has waited for.
class EndedChildren {
 public:
  const Counters& read();

 private:
  Counters counters_;
  long faults_ = -1;
};

}  // namespace iogate::node
