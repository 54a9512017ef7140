#include "node/proc/sleep.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <initializer_list>

#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;
using Arguments = std::array<std::uintptr_t, 6>;
using Calls = std::initializer_list<long>;

/// The number of a thread that is in the kernel for a page fault, not for a call.
constexpr long kNoCall = -1;

constexpr Calls kSizedReads{SYS_read, SYS_pread64, SYS_readahead, SYS_recvfrom};
constexpr Calls kOtherReads{SYS_readv,   SYS_preadv,  SYS_preadv2,
                            SYS_recvmsg, SYS_connect, SYS_fadvise64};
constexpr Calls kSizedWrites{SYS_write, SYS_pwrite64, SYS_sendto};
constexpr Calls kOtherWrites{SYS_writev,    SYS_pwritev, SYS_pwritev2, SYS_fsync,
                             SYS_fdatasync, SYS_sendmsg, SYS_syncfs};
constexpr Calls kOnDescriptor{SYS_getdents64, SYS_fstat,     SYS_fstatfs,    SYS_ftruncate,
                              SYS_fallocate,  SYS_fchmod,    SYS_fchown,     SYS_fchdir,
                              SYS_fgetxattr,  SYS_fsetxattr, SYS_flistxattr, SYS_lseek};
/// Their first two arguments are a folder's descriptor and a path.
constexpr Calls kOnPathAt{SYS_openat,     SYS_openat2,  SYS_newfstatat, SYS_statx,    SYS_faccessat,
                          SYS_faccessat2, SYS_mkdirat,  SYS_mknodat,    SYS_unlinkat, SYS_renameat2,
                          SYS_readlinkat, SYS_fchmodat, SYS_fchownat,   SYS_linkat,   SYS_utimensat,
                          SYS_execveat,   SYS_renameat};
constexpr Calls kOnPath{SYS_execve,    SYS_chdir,     SYS_truncate,   SYS_statfs,   SYS_getxattr,
                        SYS_lgetxattr, SYS_listxattr, SYS_llistxattr, SYS_setxattr, SYS_lsetxattr};

/// Newer processors lack the oldest calls.
#ifdef SYS_open
constexpr Calls kOnPathOld{SYS_open,   SYS_creat, SYS_stat,  SYS_lstat,    SYS_access,
                           SYS_mkdir,  SYS_rmdir, SYS_chmod, SYS_unlink,   SYS_rename,
                           SYS_lchown, SYS_chown, SYS_link,  SYS_readlink, SYS_utimes};
constexpr Calls kCloses{SYS_close, SYS_dup3, SYS_dup2};
constexpr Calls kPolls{SYS_ppoll, SYS_poll};
constexpr Calls kSelects{SYS_pselect6, SYS_select};
constexpr Calls kEpolls{SYS_epoll_pwait, SYS_epoll_pwait2, SYS_epoll_wait};
#else
constexpr Calls kOnPathOld{};
constexpr Calls kCloses{SYS_close, SYS_dup3};
constexpr Calls kPolls{SYS_ppoll};
constexpr Calls kSelects{SYS_pselect6};
constexpr Calls kEpolls{SYS_epoll_pwait, SYS_epoll_pwait2};
#endif

Sleep sleep_in(long call, const Arguments& arguments) {
  const auto is = [call](Calls calls) { return std::ranges::find(calls, call) != calls.end(); };
  const auto fd = [&](std::size_t index) { return static_cast<int>(arguments.at(index)); };
  const auto size = [&](std::size_t index) { return static_cast<double>(arguments.at(index)); };
  if (call == kNoCall) return {.kind = Kind::kPage};
  if (is(kSizedReads)) return {.kind = Kind::kRead, .fd = fd(0), .size = size(2)};
  if (is(kOtherReads)) return {.kind = Kind::kRead, .fd = fd(0)};
  if (is(kSizedWrites)) return {.kind = Kind::kWrite, .fd = fd(0), .size = size(2)};
  if (is(kOtherWrites)) return {.kind = Kind::kWrite, .fd = fd(0)};
  if (call == SYS_sendfile)
    return {.kind = Kind::kRead, .fd = fd(1), .target_fd = fd(0), .size = size(3)};
  if (is({SYS_splice, SYS_copy_file_range}))
    return {.kind = Kind::kRead, .fd = fd(0), .target_fd = fd(2), .size = size(4)};
  if (is({SYS_msync, SYS_madvise, SYS_mlock})) return {.kind = Kind::kPage};
  if (is(kOnDescriptor)) return {.kind = Kind::kMetadata, .fd = fd(0)};
  if (call == SYS_mmap && fd(4) >= 0) return {.kind = Kind::kRead, .fd = fd(4)};
  if (is(kOnPathAt)) return {.kind = Kind::kMetadata, .fd = fd(0), .path = arguments[1]};
  if (call == SYS_symlinkat) return {.kind = Kind::kMetadata, .fd = fd(1), .path = arguments[2]};
  if (is(kOnPath) || is(kOnPathOld)) return {.kind = Kind::kMetadata, .path = arguments[0]};
  if (is(kCloses)) return {.kind = Kind::kClose};
  // Without a time limit, a thread asks only for what it has submitted.
  if (is({SYS_io_getevents, SYS_io_pgetevents}) && arguments[4] == 0) return {.kind = Kind::kAsync};
  if (is({SYS_io_getevents, SYS_io_pgetevents, SYS_io_submit, SYS_io_uring_enter}))
    return {.kind = Kind::kAsyncOrIdle};
  // Without descriptors, poll() and select() are timers.
  if ((is(kPolls) && fd(1) > 0) || (is(kSelects) && fd(0) > 0)) return {.kind = Kind::kPoll};
  if (is(kEpolls)) return {.kind = Kind::kEpoll};
  if (call == SYS_futex) return {.kind = Kind::kFutex};
  // A wait for a file lock is one for another job, though it is spent in the file system.
  return {.kind = is({SYS_flock, SYS_fcntl}) ? Kind::kPartner : Kind::kOther};
}

}  // namespace

Sleep parse_sleep(const std::string& text) {
  char* rest = nullptr;
  const long call = std::strtol(text.c_str(), &rest, 10);
  if (rest == text.c_str()) return {};
  Arguments arguments{};
  for (std::uintptr_t& argument : arguments) argument = std::strtoul(rest, &rest, 16);
  return sleep_in(call, arguments);
}

bool sleeps_at_pipe(pid_t pid, pid_t thread) {
  const std::string function = read_proc(pid, fmt::format("task/{}/wchan", thread));
  const auto has = [&](const char* part) { return function.find(part) != std::string::npos; };
  return has("pipe_") || has("fifo_") || has("wait_for_partner");
}

// The kernel has just read these bytes, so they are in memory. The page after them may be in a file
// on storage that hangs.
std::string read_path(pid_t thread, const Sleep& sleep) {
  constexpr std::size_t kPiece = 256;
  std::string path;
  for (std::uintptr_t at = sleep.path; at != 0 && path.size() < PATH_MAX;) {
    std::array<char, kPiece + 1> piece{};
    const iovec ours{piece.data(), kPiece - at % kPiece};
    const iovec theirs{reinterpret_cast<void*>(at), ours.iov_len};  // NOLINT(*-no-int-to-ptr)
    if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) < 0) break;
    path += piece.data();
    at += ours.iov_len;
    if (sleep.path + path.size() < at) break;
  }
  return path;
}

}  // namespace iogate::node
