#include "common/service/credential.hpp"

#include <arpa/inet.h>
#include <munge.h>
#include <sys/random.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

using Context = std::unique_ptr<munge_ctx, void (*)(munge_ctx_t)>;
using Allocated = std::unique_ptr<void, void (*)(void*)>;

void require(munge_err_t result, const Context& context) {
  if (result == EMUNGE_SUCCESS) return;
  const char* detail = munge_ctx_strerror(context.get());
  throw Error("MUNGE: {}", printable(detail != nullptr ? detail : munge_strerror(result), 200));
}

Context make_context(const std::string& socket) {
  Context context(munge_ctx_create(), munge_ctx_destroy);
  if (!context) throw Error("MUNGE: out of memory");
  if (!socket.empty()) {
    require(munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str()), context);
  }
  return context;
}

}  // namespace

std::string munge_socket_in(std::string_view auth_info) {
  constexpr std::string_view kKey = "socket=";
  for (const std::string_view item : split(auth_info, ',')) {
    if (item.starts_with(kKey)) return std::string(item.substr(kKey.size()));
  }
  // Slurm still takes the older form, which is the path alone.
  const bool bare = auth_info.starts_with('/') && auth_info.find('=') == auth_info.npos;
  return bare ? std::string(auth_info) : "";
}

std::string make_nonce() {
  std::array<std::uint64_t, 2> bits{};
  if (getrandom(bits.data(), sizeof bits, 0) != sizeof bits) {
    throw Error("no random numbers: {}", errno_text());
  }
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

std::string endpoint_text(const sockaddr& address) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (address.sa_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(address);
    inet_ntop(AF_INET, &ipv4.sin_addr, host.data(), host.size());
    return to_string(Address{host.data(), ntohs(ipv4.sin_port)});
  }
  const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(address);
  // An IPv6 listener sees an IPv4 connection under a mapped address.
  if (IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr)) {
    inet_ntop(AF_INET, &ipv6.sin6_addr.s6_addr[12], host.data(), host.size());
  } else {
    inet_ntop(AF_INET6, &ipv6.sin6_addr, host.data(), host.size());
  }
  return to_string(Address{host.data(), ntohs(ipv6.sin6_port)});
}

// It is never empty, because Slurm's daemons may accept a credential with no payload for any
// request. As JSON, no part can pose as another.
std::string statement(Signer signer, const Challenge& challenge, const Hello& hello) {
  const std::vector<std::string> parts{signer == Signer::kClient ? "client" : "service",
                                       hello.purpose, hello.receiver, challenge.nonce, hello.nonce};
  return "iogate job service " + Json(parts).dump();
}

std::string sign(const std::string& munge_socket, std::string_view text, uid_t reader) {
  const Context context = make_context(munge_socket);
  require(munge_ctx_set(context.get(), MUNGE_OPT_UID_RESTRICTION, reader), context);
  char* credential = nullptr;
  const munge_err_t result =
      munge_encode(&credential, context.get(), text.data(), static_cast<int>(text.size()));
  const Allocated owned(credential, std::free);
  require(result, context);
  return credential;
}

Identity verify(const std::string& munge_socket, const std::string& credential,
                std::string_view text) {
  const Context context = make_context(munge_socket);
  void* payload = nullptr;
  int size = 0;
  Identity signer;
  const munge_err_t result =
      munge_decode(credential.c_str(), context.get(), &payload, &size, &signer.uid, &signer.gid);
  const Allocated owned(payload, std::free);
  require(result, context);
  if (payload == nullptr || std::string_view(static_cast<const char*>(payload), size) != text) {
    throw Error("the credential was made for another purpose or connection");
  }
  return signer;
}

}  // namespace iogate::service
