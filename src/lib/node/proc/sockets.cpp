#include "node/proc/sockets.hpp"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace iogate::node {
namespace {

/// The kernel's numbers. Its header for tcp_info lacks them, and glibc's lacks the byte counts.
enum State : std::uint8_t {
  kEstablished = 1,
  kSynSent = 2,
  kFinWait1 = 4,
  kFinWait2 = 5,
  kCloseWait = 8
};
constexpr std::uint32_t kStates =
    1U << kEstablished | 1U << kSynSent | 1U << kFinWait1 | 1U << kFinWait2 | 1U << kCloseWait;
constexpr std::size_t kBufferBytes = 32768;

traffic::Peer peer_of(std::uint8_t family, const void* address, std::uint16_t port) {
  traffic::Peer peer{traffic::mapped_ipv4(address), ntohs(port)};
  if (family == AF_INET6) std::memcpy(peer.address.data(), address, peer.address.size());
  return peer;
}

Socket socket_of(const nlmsghdr* message, const inet_diag_msg* entry) {
  tcp_info info{};
  int left = static_cast<int>(message->nlmsg_len - NLMSG_LENGTH(sizeof *entry));
  for (const auto* part = reinterpret_cast<const rtattr*>(entry + 1); RTA_OK(part, left);
       part = RTA_NEXT(part, left)) {
    if (part->rta_type != INET_DIAG_INFO) continue;
    std::memcpy(&info, RTA_DATA(part), std::min<std::size_t>(RTA_PAYLOAD(part), sizeof info));
  }
  return {peer_of(entry->idiag_family, entry->id.idiag_src, entry->id.idiag_sport),
          peer_of(entry->idiag_family, entry->id.idiag_dst, entry->id.idiag_dport),
          {.connecting = entry->idiag_state == kSynSent,
           .peer_closed = entry->idiag_state == kCloseWait,
           .received = static_cast<double>(info.tcpi_bytes_received),
           .written = static_cast<double>(info.tcpi_bytes_acked),
           .packets_received = static_cast<double>(info.tcpi_data_segs_in),
           .packets_sent = static_cast<double>(info.tcpi_data_segs_out),
           .unread = static_cast<double>(entry->idiag_rqueue),
           .unconfirmed = static_cast<double>(entry->idiag_wqueue),
           .since_received = std::chrono::milliseconds(info.tcpi_last_data_recv),
           .since_sent = std::chrono::milliseconds(info.tcpi_last_data_sent),
           .since_confirmed = std::chrono::milliseconds(info.tcpi_last_ack_recv)},
          entry->idiag_family,
          entry->id};
}

}  // namespace

const std::map<ino_t, Socket>& SocketReader::read(const std::set<ino_t>& inodes) {
  for (const auto& [inode, socket] : std::exchange(sockets_, {})) {
    if (inodes.contains(inode)) ask(socket.family, &socket.id, inodes);
  }
  // A search walks the kernel's whole table, which takes a millisecond on a large node. A socket
  // that it does not find is probably not TCP, but may yet connect: try again, ever more rarely.
  std::map<ino_t, unsigned> strangers;
  bool search = false;
  for (const ino_t inode : inodes) {
    if (sockets_.contains(inode)) continue;
    strangers[inode] = strangers_[inode] + 1;
    search = search || std::has_single_bit(strangers[inode]);
  }
  strangers_ = std::move(strangers);
  const auto is_found = [this](ino_t inode) { return sockets_.contains(inode); };
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    if (search && !std::all_of(inodes.begin(), inodes.end(), is_found))
      ask(family, nullptr, inodes);
  }
  return sockets_;
}

void SocketReader::ask(std::uint8_t family, const inet_diag_sockid* id,
                       const std::set<ino_t>& wanted) {
  const std::uint16_t flags = id != nullptr ? NLM_F_REQUEST : NLM_F_REQUEST | NLM_F_DUMP;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, flags, 0, 0},
            {family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1), 0, kStates,
             id != nullptr ? *id : inet_diag_sockid{}}};
  if (kernel_.get() < 0) {
    kernel_.reset(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  }
  if (send(kernel_.get(), &request, sizeof request, 0) < 0) return;
  // The kernel answers within the calls, so an empty queue is the end.
  alignas(nlmsghdr) std::array<char, kBufferBytes> buffer;
  for (ssize_t left = 0; (left = recv(kernel_.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (const auto* message = reinterpret_cast<const nlmsghdr*>(buffer.data());
         NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) continue;
      const auto* entry = static_cast<const inet_diag_msg*>(NLMSG_DATA(message));
      if (wanted.contains(entry->idiag_inode) && (kStates >> entry->idiag_state & 1U) != 0) {
        sockets_[entry->idiag_inode] = socket_of(message, entry);
      }
    }
  }
}

}  // namespace iogate::node
