#pragma once

#include <list>
#include <string>
#include <vector>

#include "common/config/address.hpp"
#include "common/util/file.hpp"

namespace iogate::service {

struct Listeners {
  std::list<Descriptor> sockets;
  /// Their numeric addresses, for a log.
  std::vector<std::string> endpoints;
};

/// Listens on the first of JobService's addresses that is this host's and free; the others are for
/// other monitors. It may wait for the name service. Throws Error with the cause for each.
Listeners listen_on_first(const std::vector<Address>& addresses);

}  // namespace iogate::service
