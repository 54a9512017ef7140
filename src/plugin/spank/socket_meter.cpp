#include "plugin/spank/socket_meter.hpp"

#include <algorithm>

#include "tools/transfer/slot_holder.hpp"

namespace iogate::node {
namespace {

using Kind = Sleep::Kind;
using traffic::Client;

constexpr int kXrootdPort = 1094;
/// For this many samples after a connection begins or ends, the step is taken to make more like it.
constexpr int kTurnoverSamples = 2;
constexpr double kProgramBytes = 256e3;

/// Adds what a process is doing to what is known of the other holders of its socket `fd`.
void add_holder(const Process& process, int fd, Client& client) {
  const traffic::CpuUse cpu = process.cpu();
  client.cpu = {client.cpu.runnable || cpu.runnable, client.cpu.used + cpu.used};
  for (const Thread& thread : process.threads) {
    const Kind kind = thread.sleep.kind;
    const bool listens = kind == Kind::kPoll || kind == Kind::kEpoll;
    // Libraries keep threads in epoll and on futexes for ever, so only the first thread's tell.
    const bool expects =
        kind == Kind::kPoll || (thread.id == process.pid && (listens || kind == Kind::kFutex));
    client.blocked_on_it = client.blocked_on_it || thread.sleep.fd == fd;
    client.listening = client.listening || listens;
    client.expecting = client.expecting || (expects && !cpu.runnable);
  }
}

std::map<ino_t, Client> clients_of(const std::vector<Process>& processes,
                                   const std::map<ino_t, Socket>& sockets) {
  std::map<ino_t, Client> clients;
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
      Client& client = clients[inode];
      add_holder(process, fd, client);
      if (since_request < std::min(state.since_sent, state.since_received)) client.moved_on = true;
    }
  }
  return clients;
}

}  // namespace

void SocketMeter::sample(const traffic::Interval& interval, const std::vector<Process>& processes,
                         const Counters& unseen, const traffic::StorageMap& map, Tally& tally) {
  if (peers_ == Peers::kNone) return;
  std::set<ino_t> inodes;
  for (const Process& process : processes) {
    // Their connections carry the output of other steps, and requests for slots.
    if (process.name == "srun" || process.name == transfer::kHolderName) continue;
    for (const auto& [fd, inode] : process.sockets) inodes.insert(inode);
  }
  const std::map<ino_t, Socket>& sockets = reader_.read(inodes);
  if (turnover_age_ && ++*turnover_age_ > kTurnoverSamples) turnover_age_.reset();
  for (const auto& [inode, connection] : connections_) {
    if (!inodes.contains(inode)) note_turnover(connection.owner);
  }
  std::erase_if(connections_, [&](const auto& entry) { return !inodes.contains(entry.first); });
  std::set<std::pair<traffic::Peer, traffic::Peer>> ends;
  for (const auto& [inode, socket] : sockets) ends.emplace(socket.local, socket.remote);

  double unexplained = unseen.read - unseen.fetched;
  for (const auto& [inode, client] : clients_of(processes, sockets)) {
    const Socket& socket = sockets.at(inode);
    if (ends.contains({socket.remote, socket.local})) continue;
    const bool is_new = !connections_.contains(inode);
    auto& [stream, owner] = connections_[inode];
    const traffic::Activity activity = stream.observe(interval, socket.state, client);
    owner = owner_of(socket, stream, map);
    tally.add(owner, activity);
    if (is_new) note_turnover(owner);
    unexplained -= activity.read_bytes;
    if (peers_ == Peers::kAll || owner.is_storage()) {
      bytes_ += activity.read_bytes + activity.written_bytes;
    }
  }
  // A connection's counts end with it, but a parent inherits what its children have read. Loading a
  // program takes some reads too.
  if (turnover_age_ && unexplained >= kProgramBytes) tally.add(turnover_owner_, {unexplained});
}

void SocketMeter::note_turnover(const traffic::Owner& owner) {
  if (!owner.is_storage()) return;
  turnover_owner_ = owner;
  turnover_age_ = 0;
}

traffic::Owner SocketMeter::owner_of(const Socket& socket, const traffic::TcpStream& stream,
                                     const traffic::StorageMap& map) const {
  const traffic::Owner owner = map.of_peer(socket.remote);
  if (!owner.presumed) return owner;
  // Jobs also wait for licence servers, databases and workflow managers, which send little.
  const bool like_storage = stream.has_carried_bulk() || socket.remote.port == kXrootdPort;
  return peers_ == Peers::kAll && like_storage ? owner : traffic::Owner();
}

}  // namespace iogate::node
