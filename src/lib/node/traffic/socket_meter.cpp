#include "node/traffic/socket_meter.hpp"

#include <algorithm>

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;
using traffic::Client;

constexpr int kXrootdPort = 1094;
/// What a connection is taken to be about to carry. It outweighs the reads that start a program.
constexpr double kUsualAnswer = 16 << 20;

/// Adds what a process is doing to what is known of the other holders of its socket `fd`.
void add_holder(const Process& process, int fd, Client& client) {
  const bool runnable = std::ranges::count(process.threads, 'R', &Thread::state) > 0;
  client.runnable = client.runnable || runnable;
  for (const Thread& thread : process.threads) {
    client.computed +=
        Seconds(thread.schedule.running_seconds - thread.earlier_schedule.running_seconds);
    const Kind kind = thread.sleep.kind;
    const bool listens = kind == Kind::kPoll || kind == Kind::kEpoll;
    // Libraries keep threads in epoll and on futexes for ever, so only the first thread's tell.
    const bool expects =
        kind == Kind::kPoll || (thread.id == process.pid && (listens || kind == Kind::kFutex));
    client.blocked_on_it = client.blocked_on_it || thread.sleep.fd == fd;
    client.listening = client.listening || listens;
    client.expecting = client.expecting || (expects && !runnable);
  }
}

struct Holders {
  Client client;
  /// One of them.
  const Process* process = nullptr;
};

std::map<ino_t, Holders> holders_of(const std::vector<Process>& processes,
                                    const std::map<ino_t, Socket>& sockets) {
  std::map<ino_t, Holders> holders;
  for (const Process& process : processes) {
    Seconds since_request = Seconds::max();
    for (const auto& [fd, inode] : process.sockets) {
      const auto socket = sockets.find(inode);
      if (socket == sockets.end()) continue;
      since_request = std::min(since_request, socket->second.state.since_sent);
    }
    for (const auto& [fd, inode] : process.sockets) {
      const auto socket = sockets.find(inode);
      if (socket == sockets.end()) continue;
      const traffic::TcpState& state = socket->second.state;
      holders[inode].process = &process;
      Client& client = holders[inode].client;
      add_holder(process, fd, client);
      if (since_request < std::min(state.since_sent, state.since_received)) client.moved_on = true;
    }
  }
  return holders;
}

}  // namespace

void SocketMeter::sample(const std::vector<Process>& processes, const traffic::StorageMap* map,
                         Tally& tally) {
  if (peers_ == Peers::kNone) return;
  std::set<ino_t> inodes;
  for (const Process& process : processes) {
    // Their connections carry the output of other steps, and requests for slots.
    if (process.name == "srun" || process.name == kSlotHolderName) continue;
    for (const auto& [fd, inode] : process.sockets) inodes.insert(inode);
  }
  const std::map<ino_t, Socket>& sockets = reader_.read(inodes);
  std::erase_if(connections_, [&](const auto& entry) { return !inodes.contains(entry.first); });
  std::set<std::pair<traffic::Peer, traffic::Peer>> ends;
  for (const auto& [inode, socket] : sockets) ends.emplace(socket.local, socket.remote);

  for (const auto& [inode, holders] : holders_of(processes, sockets)) {
    const Socket& socket = sockets.at(inode);
    if (ends.contains({socket.remote, socket.local})) continue;
    traffic::TcpStream& stream = connections_[inode];
    const traffic::Activity done =
        stream.observe(tally.end, tally.length, socket.state, holders.client);
    // Jobs also wait for licence servers, databases and workflow managers, which send little.
    const bool like_storage = stream.has_carried_bulk() || socket.remote.port == kXrootdPort;
    const Place place = Place{.server = socket.remote,
                              .is_like_storage = peers_ == Peers::kAll && like_storage,
                              .is_remote = true}
                            .settled(map);
    const Purpose way =
        socket.state.written > socket.state.received + traffic::kBulkBytes ? kOut : kIn;
    tally.add_wait(place, done.is_metadata ? 1 : 0, done.streams * tally.length.count(),
                   done.requests);
    const pid_t pid = holders.process->pid;
    tally.add_bytes(pid, place, kIn, Basis::kNetwork, done.read_bytes);
    tally.add_bytes(pid, place, kOut, Basis::kNetwork, done.written_bytes);
    // On a fast server a whole copy can fit between two samples, after its first small requests.
    const bool may_begin = !stream.has_carried_bulk() && !holders.process->threads.front().is_new;
    const bool is_busy = done.streams >= 1 && !done.is_metadata;
    if ((may_begin || is_busy) && (!place.owner || place.owner->is_storage()))
      tally.shares[pid].expect(place, way, Basis::kNetwork, kUsualAnswer);
  }
}

}  // namespace iogate::node
