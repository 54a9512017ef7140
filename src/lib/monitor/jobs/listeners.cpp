#include "monitor/jobs/listeners.hpp"

#include <netinet/in.h>

#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/listen.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// Debian gives a host's own name the address 127.0.1.1, which no node could reach. The address
/// that nodes know it by is then unknown here, so every address is served.
void widen_own_name(const Address& address, sockaddr_storage& resolved) {
  constexpr std::uint32_t kOwnName = 0x7f000101;
  if (resolved.ss_family != AF_INET || address.host == "127.0.1.1") return;
  in_addr& ipv4 = reinterpret_cast<sockaddr_in&>(resolved).sin_addr;
  if (ipv4.s_addr == htonl(kOwnName)) ipv4.s_addr = htonl(INADDR_ANY);
}

Listeners listen_on(const Address& address) {
  Listeners listeners;
  std::string cause;
  for (sockaddr_storage& resolved : resolve_host(address.host, address.port)) {
    widen_own_name(address, resolved);
    try {
      listeners.sockets.emplace_back(open_listener(resolved));
      listeners.endpoints.push_back(endpoint_text(reinterpret_cast<const sockaddr&>(resolved)));
    } catch (const Error& error) {
      cause = error.what();
    }
  }
  if (listeners.sockets.empty()) throw Error("{}", cause);
  return listeners;
}

}  // namespace

Listeners listen_on_first(const std::vector<Address>& addresses) {
  std::vector<std::string> causes;
  for (const Address& address : addresses) {
    try {
      return listen_on(address);
    } catch (const Error& error) {
      causes.push_back(fmt::format("{}: {}", to_string(address), error.what()));
    }
  }
  throw Error("cannot listen on {}", join(causes, "; nor on "));
}

}  // namespace iogate::service
