#include "node/proc/sleep.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <string>

#include "node/proc/proc.hpp"
#include "node/traffic/mounts.hpp"

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;

/// The number of a thread that is in the kernel for a page fault, not for a call.
constexpr long kNoCall = -1;

struct Call {
  long number = kNoCall;
  std::array<unsigned long, 3> arguments{};

  int descriptor(std::size_t index) const { return static_cast<int>(arguments.at(index)); }
};

/// Empty if the thread has woken, or the kernel does not tell.
std::optional<Call> parse_call(const std::string& text) {
  char* rest = nullptr;
  Call call{std::strtol(text.c_str(), &rest, 10)};
  if (rest == text.c_str()) return std::nullopt;
  for (unsigned long& argument : call.arguments) argument = std::strtoul(rest, &rest, 16);
  return call;
}

Sleep on(Kind kind, int fd = -1, int target_fd = -1) { return {kind, fd, target_fd, {}, false}; }

/// Without descriptors, poll() and select() are timers.
Sleep polling(int count) { return on(count > 0 ? Kind::kPoll : Kind::kOther); }

Sleep sleep_in(const Call& call) {
  switch (call.number) {
    case kNoCall:
      return on(Kind::kPage);
    case SYS_read:
    case SYS_pread64:
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_readahead:
    case SYS_getdents64:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_connect:
      return on(Kind::kRead, call.descriptor(0));
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sendto:
    case SYS_sendmsg:
      return on(Kind::kWrite, call.descriptor(0));
    case SYS_sendfile:
      return on(Kind::kRead, call.descriptor(1), call.descriptor(0));
    case SYS_splice:
    case SYS_copy_file_range:
      return on(Kind::kRead, call.descriptor(0), call.descriptor(2));
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
      return polling(call.descriptor(1));
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
      return polling(call.descriptor(0));
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
      return on(Kind::kEpoll);
    case SYS_futex:
      return on(Kind::kFutex);
    // A wait for a file lock is one for another job, though it is spent in the file system.
    case SYS_flock:
    case SYS_fcntl:
      return on(Kind::kPartner);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_wait4:
    case SYS_waitid:
      return on(Kind::kOther);
    default:
      return on(Kind::kLookup);
  }
}

/// The whole stack needs CAP_SYS_ADMIN. The wait channel is only its top.
std::string stack_of(pid_t pid, pid_t thread) {
  const std::string stack = read_proc(pid, fmt::format("task/{}/stack", thread));
  return stack.empty() ? read_proc(pid, fmt::format("task/{}/wchan", thread)) : stack;
}

bool waits_for_page(std::string_view stack) {
  const auto has = [&](std::string_view name) { return stack.find(name) != stack.npos; };
  return has("folio_wait") || has("filemap_fault") || has("wait_on_page") || has("lock_page");
}

bool waits_for_named_pipe(std::string_view stack) {
  return stack.find("wait_for_partner") != stack.npos || stack.find("fifo_open") != stack.npos;
}

bool waits_in_pipe(std::string_view stack) {
  return stack.find("pipe_read") != stack.npos || stack.find("pipe_write") != stack.npos;
}

}  // namespace

Sleep read_sleep(pid_t pid, pid_t thread, char state) {
  // Lustre sleeps in the idle state too.
  if (state != 'S' && state != 'D' && state != 'I') return {};
  const auto call = parse_call(read_proc(pid, fmt::format("task/{}/syscall", thread)));
  Sleep sleep = call ? sleep_in(*call) : on(Kind::kLookup);
  const bool on_descriptor = sleep.kind == Kind::kRead || sleep.kind == Kind::kWrite;
  if (!on_descriptor && sleep.kind != Kind::kPage && sleep.kind != Kind::kLookup) return sleep;
  const std::string stack = stack_of(pid, thread);
  if (sleep.kind == Kind::kLookup && waits_for_named_pipe(stack)) return on(Kind::kPartner);
  sleep.driver = traffic::driver_in(stack);
  // Disk sleep has other causes as well: the kernel's own locks, vfork() and the freezer. The state
  // is also older than the call, and may be that of an earlier sleep.
  const bool on_disk =
      state == 'D' &&
      (on_descriptor ? !waits_in_pipe(stack) : sleep.kind == Kind::kPage && waits_for_page(stack));
  sleep.in_file_system = on_disk || !sleep.driver.empty();
  return sleep;
}

}  // namespace iogate::node
