#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace iogate::node {

/// What a thread sleeps on.
struct Sleep {
  enum class Kind {
    /// It runs, or waits for a timer, a child or anything else that is no storage.
    kOther,
    /// A call on `fd` that brings data in, or one that takes data out.
    kRead,
    kWrite,
    /// A page of a mapped file.
    kPage,
    /// A call that gives no descriptor, such as open(), stat() or close(), in a network driver.
    kLookup,
    /// poll() or select().
    kPoll,
    kEpoll,
    /// Another thread.
    kFutex,
    /// Another process, which holds a file lock or has yet to open a named pipe.
    kPartner,
  };

  Kind kind = Kind::kOther;
  int fd = -1;
  /// Where a call that copies between two descriptors writes.
  int target_fd = -1;
  /// As traffic::driver_in() gives it.
  std::string_view driver;
  /// It waits for a file system, and not for a pipe, a socket or a terminal.
  bool in_file_system = false;
};

/// `state` is the thread's letter in its "stat".
Sleep read_sleep(pid_t pid, pid_t thread, char state);

}  // namespace iogate::node
