#include "tools/transfer/command_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

namespace iogate::transfer {
namespace {

using Kind = node::Sleep::Kind;
using node::Process;

/// Whether the thread sleeps on a pipe or a local socket, and no process of the command has the
/// other end. Or on a lock, or for a named pipe to get its other end.
bool waits_for_peer(const Process& process, const node::Thread& thread,
                    const std::vector<Process>& all, const std::map<ino_t, node::Socket>& tcp) {
  const node::Sleep& sleep = thread.sleep;
  if (sleep.kind == Kind::kPartner) return true;
  if (sleep.kind == Kind::kMetadata) return node::sleeps_at_pipe(process.pid, thread.id);
  if (sleep.kind != Kind::kRead && sleep.kind != Kind::kWrite) return false;
  const auto leads_out = [&](int fd, bool reads) {
    struct statx file {};
    // The file may lie on storage that hangs, so its server is not asked.
    if (fd < 0 || statx(AT_FDCWD, fmt::format("/proc/{}/fd/{}", process.pid, fd).c_str(),
                        AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0) {
      return false;
    }
    if (S_ISSOCK(file.stx_mode)) return !tcp.contains(file.stx_ino);
    return S_ISFIFO(file.stx_mode) && std::ranges::none_of(all, [&](const Process& other) {
             return (reads ? other.pipes_written : other.pipes_read).contains(file.stx_ino);
           });
  };
  return leads_out(sleep.fd, sleep.kind == Kind::kRead) || leads_out(sleep.target_fd, false);
}

bool waits_in_file_system(const Process& process, const node::Thread& thread) {
  const node::Sleep& sleep = thread.sleep;
  if (thread.state == 'D' || thread.state == 'I') return true;
  if (sleep.kind == Kind::kMetadata || sleep.kind == Kind::kClose || sleep.kind == Kind::kPage)
    return true;
  return (process.files.contains(sleep.fd) || process.files.contains(sleep.target_fd)) &&
         !node::sleeps_at_pipe(process.pid, thread.id);
}

}  // namespace

CommandSample CommandWatch::sample(pid_t command) {
  const std::vector<Process>& processes = processes_.read({command});
  node::Counters sum;
  std::set<ino_t> inodes;
  for (const Process& process : processes) {
    sum += process.counters;
    for (const auto& [fd, inode] : process.sockets) inodes.insert(inode);
  }
  CommandSample sample;
  const std::map<ino_t, node::Socket>& tcp = sockets_.read(inodes);
  double carried = 0;
  bool has_taken_all = false;
  for (const auto& [inode, socket] : tcp) {
    carried += socket.state.received - socket.state.unread + socket.state.written;
    has_taken_all = has_taken_all || (socket.state.unread == 0 && !socket.state.peer_closed);
  }
  for (const Process& process : processes) {
    for (const node::Thread& thread : process.threads) {
      if (waits_for_peer(process, thread, processes, tcp)) {
        sample.waits_for_peer = true;
      } else if (waits_in_file_system(process, thread)) {
        sample.waits_in_file_system = true;
      } else if (has_taken_all && !process.sockets.empty() && thread.state != 'R' &&
                 thread.sleep.kind != Kind::kOther) {
        sample.waits_for_server = true;
      }
    }
  }
  // One byte is counted in several ways. A connection that closes takes its count with it, which
  // shows that it had one too.
  const std::array counted{sum.read, sum.written, sum.fetched, carried};
  double most = 0;
  for (std::size_t way = 0; way < counted.size(); ++way)
    most = std::max(most, std::abs(counted.at(way) - counted_.at(way)));
  counted_ = counted;
  sample.bytes = bytes_ += most;
  return sample;
}

}  // namespace iogate::transfer
