#pragma once

// What a thread sleeps on, from the number and the arguments of its system call.

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace iogate::node {

struct Sleep {
  enum class Kind {
    /// It runs, or the kernel does not tell.
    kNone,
    /// A timer, a child or anything else that is no storage.
    kOther,
    /// A call on `fd` that brings data in, or one that takes data out.
    kRead,
    kWrite,
    /// A page of a mapped file.
    kPage,
    /// A call about a name or a file's attributes, such as open(), stat() or getdents().
    kMetadata,
    /// close(), whose descriptor has gone by then.
    kClose,
    /// Asynchronous IO. With kAsyncOrIdle, there may be none in flight.
    kAsync,
    kAsyncOrIdle,
    /// poll() or select().
    kPoll,
    kEpoll,
    /// Another thread.
    kFutex,
    /// Another process, which holds a file lock or has yet to open a named pipe.
    kPartner,
  };

  Kind kind = Kind::kNone;
  /// With a path, that of the folder from which it leads, or else negative.
  int fd = -1;
  /// Where a call that copies between two descriptors writes.
  int target_fd = -1;
  /// The address of the call's path in the thread's memory, or 0.
  std::uintptr_t path = 0;
  /// The bytes that a read or a write asks for, or 0 if the arguments do not tell.
  double size = 0;
};

/// From the text of a thread's file "syscall".
Sleep parse_sleep(const std::string& text);

/// Whether a sleeping thread waits at a pipe. A named pipe has a path like any file, and only its
/// file system could tell its type.
bool sleeps_at_pipe(pid_t pid, pid_t thread);

/// The path of a sleeping thread's call, or as much of it as can be read.
std::string read_path(pid_t thread, const Sleep& sleep);

}  // namespace iogate::node
