#include "plugin/spank/sockets.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "util/file.hpp"

namespace iogate::node {
namespace {

/// Every state but TIME_WAIT (6) and LISTEN (10), which carry no data.
constexpr std::uint32_t kStates = ~(1U << 6 | 1U << 10);
constexpr std::size_t kBufferBytes = 32768;

struct Connection {
  ino_t inode;
  std::uint16_t local_port;
  std::uint16_t remote_port;
  double bytes;
};

double bytes_of(const nlmsghdr* message, const inet_diag_msg* socket) {
  tcp_info info{};
  int left = static_cast<int>(message->nlmsg_len - NLMSG_LENGTH(sizeof *socket));
  for (const auto* part = reinterpret_cast<const rtattr*>(socket + 1); RTA_OK(part, left);
       part = RTA_NEXT(part, left)) {
    if (part->rta_type != INET_DIAG_INFO) continue;
    std::memcpy(&info, RTA_DATA(part), std::min<std::size_t>(RTA_PAYLOAD(part), sizeof info));
  }
  return static_cast<double>(info.tcpi_bytes_received + info.tcpi_bytes_acked);
}

void list_family(std::uint8_t family, const std::set<ino_t>& wanted,
                 std::vector<Connection>& found) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
            {family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1), 0, kStates, {}}};
  const Descriptor kernel(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return;
  std::vector<char> buffer(kBufferBytes);
  for (ssize_t left = 0; (left = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (const auto* message = reinterpret_cast<const nlmsghdr*>(buffer.data());
         NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      const auto* entry = static_cast<const inet_diag_msg*>(NLMSG_DATA(message));
      if (!wanted.contains(entry->idiag_inode)) continue;
      found.push_back({entry->idiag_inode, entry->id.idiag_sport, entry->id.idiag_dport,
                       bytes_of(message, entry)});
    }
  }
}

}  // namespace

std::map<ino_t, double> tcp_bytes(const std::set<ino_t>& sockets) {
  if (sockets.empty()) return {};
  std::vector<Connection> connections;
  list_family(AF_INET, sockets, connections);
  list_family(AF_INET6, sockets, connections);
  std::set<std::pair<std::uint16_t, std::uint16_t>> ends;
  for (const Connection& one : connections) ends.emplace(one.local_port, one.remote_port);
  std::map<ino_t, double> bytes;
  for (const Connection& one : connections) {
    if (!ends.contains({one.remote_port, one.local_port})) bytes[one.inode] = one.bytes;
  }
  return bytes;
}

}  // namespace iogate::node
