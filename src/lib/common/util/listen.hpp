#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

namespace iogate {

/// A host's addresses, the best first; at least one. It may wait for the name service. Throws Error
/// with the cause alone.
std::vector<sockaddr_storage> resolve_host(const std::string& host, int port);

/// A new listening socket that never blocks, which the caller must close. Throws Error with the
/// cause alone.
int open_listener(const sockaddr_storage& address);

}  // namespace iogate
