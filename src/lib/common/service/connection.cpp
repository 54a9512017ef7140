#include "common/service/connection.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <memory>

#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// A host that vanishes closes nothing. Without this, TCP would take a quarter of an hour to tell.
constexpr unsigned kUnacknowledgedMilliseconds = 20'000;

/// Returns false, with errno set, on failure.
bool connect_within(int fd, const addrinfo& target, Time deadline) {
  if (connect(fd, target.ai_addr, target.ai_addrlen) == 0) return true;
  if (errno != EINPROGRESS) return false;
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (wait_until_ready(fd, POLLOUT, deadline)) getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
  errno = error;
  return error == 0;
}

std::string peer_of(int fd) {
  sockaddr_storage storage{};
  auto& address = reinterpret_cast<sockaddr&>(storage);
  socklen_t size = sizeof storage;
  if (getpeername(fd, &address, &size) != 0) throw Error("{}", errno_text());
  return endpoint_text(address);
}

bool is_trusted(uid_t uid, const Trust& trust) {
  return uid == 0 || std::any_of(trust.users.begin(), trust.users.end(),
                                 [uid](const std::string& user) { return find_uid(user) == uid; });
}

}  // namespace

bool wait_until_ready(int fd, short events, Time deadline, int interrupt) {
  for (;;) {
    std::array<pollfd, 2> wanted{{{fd, events, 0}, {interrupt, POLLIN, 0}}};
    const double left = std::clamp((deadline - steady_now()).count(), 0.0, 3600.0);
    const int ready = poll(wanted.data(), wanted.size(), static_cast<int>(std::ceil(left * 1000)));
    if (ready > 0) return wanted[1].revents == 0;
    if (ready < 0 && errno != EINTR) throw Error("cannot wait: {}", errno_text());
    if (steady_now() >= deadline) return false;
  }
}

Connection::Connection(const Address& address, const Trust& trust, std::string_view purpose,
                       Time deadline) {
  connect_to(address, deadline);
  shake_hands(trust, purpose, deadline);
  limit_ = kMaxAnswerBytes;
}

void Connection::connect_to(const Address& address, Time deadline) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    throw Error("{}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  for (const addrinfo* target = found; target != nullptr; target = target->ai_next) {
    socket_.reset(socket(target->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int fd = socket_.get();
    // An address that drops packets must leave time for the next.
    const Time now = steady_now();
    const Time limit = target->ai_next != nullptr ? now + (deadline - now) / 2 : deadline;
    if (fd < 0 || !connect_within(fd, *target, limit)) continue;
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &kUnacknowledgedMilliseconds,
               sizeof kUnacknowledgedMilliseconds);
    return;
  }
  throw Error("{}", errno_text());
}

template <typename Expected>
Expected Connection::expect(Time deadline) {
  const std::optional<Message> message = receive(deadline);
  if (!message) throw Error("no answer in time");
  if (!std::holds_alternative<Expected>(*message)) throw Error("an answer out of turn");
  return std::get<Expected>(*message);
}

void Connection::shake_hands(const Trust& trust, std::string_view purpose, Time deadline) {
  const auto challenge = expect<Challenge>(deadline);
  if (!is_trusted(challenge.uid, trust)) {
    failure_of([&] { send(Refusal{"the service's user is not trusted"}, deadline); });
    throw Error("it runs as user {}, who is not root, SlurmUser or the monitor's user",
                challenge.uid);
  }
  Hello hello{std::string(purpose), peer_of(socket_.get()), make_nonce(), ""};
  hello.credential =
      sign(trust.munge_socket, statement(Signer::kClient, challenge, hello), challenge.uid);
  send(hello, deadline);
  const uid_t signer = verify(trust.munge_socket, expect<Welcome>(deadline).credential,
                              statement(Signer::kService, challenge, hello))
                           .uid;
  if (signer != challenge.uid) {
    throw Error("it claims to run as user {}, but runs as user {}", challenge.uid, signer);
  }
}

void Connection::send(const Message& message, Time deadline) {
  const std::string frame = encode_frame(message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      throw Error("{}", errno_text());
    } else if (!wait_until_ready(socket_.get(), POLLOUT, deadline)) {
      throw Error("it takes no more messages");
    }
  }
}

void Connection::hang_up() { shutdown(socket_.get(), SHUT_RDWR); }

std::optional<Message> Connection::receive(Time deadline, int interrupt) {
  for (;;) {
    if (std::optional<Message> message = reader_.next(limit_)) {
      const auto* refusal = std::get_if<Refusal>(&*message);
      if (refusal != nullptr) throw Error("refused: {}", printable(refusal->reason, 300));
      return message;
    }
    if (!wait_until_ready(socket_.get(), POLLIN, deadline, interrupt)) return std::nullopt;
    std::array<char, 16384> block{};
    const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
    if (count == 0) throw Error("it closed the connection");
    if (count < 0 && errno != EAGAIN && errno != EINTR) throw Error("{}", errno_text());
    if (count > 0) reader_.append({block.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace iogate::service
