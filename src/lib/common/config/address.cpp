#include "common/config/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

/// Slurm itself rarely has more than one backup, and each address costs every step a thread.
constexpr std::size_t kMaxAddresses = 4;
/// DNS allows no longer name.
constexpr std::size_t kMaxHostName = 253;

/// The bits in a numeric address, or 0 for any other text.
int address_bits(const std::string& host) {
  in6_addr parsed{};
  if (host.find('\0') != std::string::npos) return 0;
  if (inet_pton(AF_INET, host.c_str(), &parsed) == 1) return 32;
  return inet_pton(AF_INET6, host.c_str(), &parsed) == 1 ? 128 : 0;
}

bool is_host_name(std::string_view host) {
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  // Digits and dots alone are a mistyped address.
  return host.size() <= kMaxHostName && lower(host).find_first_not_of(kAlphabet) == host.npos &&
         host.find_first_not_of("0123456789.") != host.npos;
}

std::optional<int> whole_number(std::string_view text, int least, int most) {
  int value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) return std::nullopt;
  return value;
}

/// Takes the port off the end. Several colons outside brackets are an IPv6 address with no port.
std::optional<std::string_view> take_port(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos || (text.find(':') != colon && !text.substr(0, colon).ends_with(']'))) {
    return std::nullopt;
  }
  const std::string_view port = text.substr(colon + 1);
  text = text.substr(0, colon);
  return port;
}

}  // namespace

std::string to_string(const PeerPattern& pattern) {
  std::string text = pattern.host;
  if (pattern.prefix_bits) text += fmt::format("/{}", *pattern.prefix_bits);
  if (!pattern.port) return text;
  return text.find(':') == text.npos ? fmt::format("{}:{}", text, *pattern.port)
                                     : fmt::format("[{}]:{}", text, *pattern.port);
}

PeerPattern parse_peer_pattern(std::string_view text) {
  const std::string shown = printable(text);
  PeerPattern pattern;
  if (const std::optional<std::string_view> port = take_port(text)) {
    pattern.port = whole_number(*port, 1, 65535);
    if (!pattern.port) throw Error("the port in '{}' must be from 1 to 65535", shown);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::size_t slash = text.find('/');
  pattern.host = text.substr(0, slash);
  const int bits = address_bits(pattern.host);
  if (bits == 0 && !is_host_name(pattern.host)) {
    throw Error("'{}' is neither a host name nor an address", shown);
  }
  if (slash == text.npos) return pattern;
  pattern.prefix_bits = whole_number(text.substr(slash + 1), 0, bits);
  if (bits == 0 || !pattern.prefix_bits) {
    throw Error("'{}' is not a network, such as 10.1.0.0/24", shown);
  }
  return pattern;
}

std::string to_string(const Address& address) {
  return to_string(PeerPattern{address.host, std::nullopt, address.port});
}

std::string to_string(const std::vector<Address>& addresses) {
  std::vector<std::string> parts;
  for (const Address& address : addresses) parts.push_back(to_string(address));
  return join(parts, ",");
}

std::vector<Address> parse_addresses(std::string_view text) {
  std::vector<Address> addresses;
  for (const std::string_view item : split(text, ',')) {
    const PeerPattern parsed = parse_peer_pattern(trim(item));
    if (!parsed.port || parsed.prefix_bits) throw Error("'{}' is not HOST:PORT", printable(item));
    const Address address{parsed.host, *parsed.port};
    if (std::find(addresses.begin(), addresses.end(), address) != addresses.end()) continue;
    if (addresses.size() == kMaxAddresses) throw Error("more than {} addresses", kMaxAddresses);
    addresses.push_back(address);
  }
  return addresses;
}

}  // namespace iogate
