#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// Where a server listens.
struct Address {
  /// A name or a numeric address, without brackets.
  std::string host;
  int port = 0;

  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
  bool operator==(const Address&) const = default;
};

/// HOST:PORT, with an IPv6 address in brackets.
std::string to_string(const Address& address);
/// The same, separated by commas.
std::string to_string(const std::vector<Address>& addresses);
/// Reads HOST:PORT[,HOST:PORT...]. Throws Error with the cause.
std::vector<Address> parse_addresses(std::string_view text);

/// One item of Hosts: a name, an address or a network, and perhaps a port.
struct PeerPattern {
  /// A name or a numeric address, without brackets.
  std::string host;
  /// The length of a network's prefix. With it, `host` is numeric.
  std::optional<int> prefix_bits;
  std::optional<int> port;

  bool operator==(const PeerPattern&) const = default;
};

std::string to_string(const PeerPattern& pattern);
/// Reads fs1, 10.1.0.0/24, door:1094, fd00::/64 or [fd00::1]:1094. Throws Error with the cause.
PeerPattern parse_peer_pattern(std::string_view text);

}  // namespace iogate
