#pragma once

// A client's connection to the job service, with its handshake.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/service/messages.hpp"
#include "common/util/file.hpp"

namespace iogate::service {

/// How a client tells a genuine service. Code that runs as root takes none of it from a job.
struct Trust {
  /// See munge_socket_in().
  std::string munge_socket;
  /// Besides root, whom the service may run as: SlurmUser and the monitor's user, by name or
  /// number. A name that this host does not know is ignored.
  std::vector<std::string> users;
};

/// A client's connection, on which both ends have proved themselves. Every call throws Error on
/// failure, and on a Refusal. After that the connection is of no use.
class Connection {
 public:
  /// The deadline bounds every wait for the service. The name service and munged have their own.
  Connection(const Address& address, const Trust& trust, std::string_view purpose, Time deadline);

  void send(const Message& message, Time deadline);
  /// Makes receive() fail. Like send(), it may be called while another thread is in that.
  void hang_up();
  /// Empty at the deadline, or once the descriptor `interrupt` is readable.
  std::optional<Message> receive(Time deadline, int interrupt = -1);

 private:
  void connect_to(const Address& address, Time deadline);
  void shake_hands(const Trust& trust, std::string_view purpose, Time deadline);
  template <typename Expected>
  Expected expect(Time deadline);

  Descriptor socket_;
  FrameReader reader_;
  std::size_t limit_ = kMaxRequestBytes;
};

/// False at the deadline, or once `interrupt` is readable. A negative descriptor is never ready.
bool wait_until_ready(int fd, short events, Time deadline, int interrupt = -1);

}  // namespace iogate::service
