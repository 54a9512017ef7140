#include "common/service/storage_map.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

namespace iogate::traffic {
namespace {

constexpr int kAddressBits = 128;
constexpr int kMappedPrefixBits = 96;

bool share_prefix(const IpAddress& left, const IpAddress& right, int bits) {
  for (std::size_t i = 0; i < left.size() && bits > 0; ++i, bits -= 8) {
    if ((left[i] ^ right[i]) >> std::max(8 - bits, 0) != 0) return false;
  }
  return true;
}

}  // namespace

IpAddress mapped_ipv4(const void* four_bytes) {
  IpAddress address{};
  address[10] = address[11] = 0xff;
  std::memcpy(&address[12], four_bytes, sizeof(in_addr));
  return address;
}

std::optional<IpAddress> parse_ip(const std::string& text) {
  IpAddress address{};
  if (inet_pton(AF_INET, text.c_str(), address.data()) == 1) return mapped_ipv4(address.data());
  if (inet_pton(AF_INET6, text.c_str(), address.data()) == 1) return address;
  return std::nullopt;
}

std::vector<IpAddress> resolve(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &list) != 0) return {};
  std::vector<IpAddress> addresses;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) {
      addresses.push_back(mapped_ipv4(&reinterpret_cast<sockaddr_in*>(entry->ai_addr)->sin_addr));
    } else if (entry->ai_family == AF_INET6) {
      std::memcpy(addresses.emplace_back().data(),
                  &reinterpret_cast<sockaddr_in6*>(entry->ai_addr)->sin6_addr, sizeof(in6_addr));
    }
  }
  freeaddrinfo(list);
  return addresses;
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
}

StorageMap::StorageMap(const std::vector<service::NodeSettings::Storage>& storage,
                       const Resolver& resolver) {
  unnamed_.presumed = std::all_of(storage.begin(), storage.end(),
                                  [](const auto& one) { return one.traffic.empty(); });
  for (const service::NodeSettings::Storage& one : storage) {
    if (one.is_default && one.traffic.empty()) unnamed_ = {one.name, true};
    for (const std::string& path : one.traffic.mounts) folders_.push_back({path, one.name});
    for (const PeerPattern& pattern : one.traffic.hosts) add_hosts(pattern, one.name, resolver);
  }
  std::stable_sort(folders_.begin(), folders_.end(),
                   [](const Folder& a, const Folder& b) { return a.path.size() > b.path.size(); });
  std::stable_sort(networks_.begin(), networks_.end(), [](const Network& a, const Network& b) {
    return std::pair(a.bits, a.port.has_value()) > std::pair(b.bits, b.port.has_value());
  });
}

void StorageMap::add_hosts(const PeerPattern& pattern, const std::string& storage,
                           const Resolver& resolver) {
  const std::optional<IpAddress> numeric = parse_ip(pattern.host);
  const std::vector<IpAddress> addresses = numeric ? std::vector{*numeric} : resolver(pattern.host);
  if (addresses.empty()) unresolved_.push_back(pattern.host);
  const int skipped = pattern.host.find(':') == std::string::npos ? kMappedPrefixBits : 0;
  const int bits = pattern.prefix_bits ? skipped + *pattern.prefix_bits : kAddressBits;
  for (const IpAddress& address : addresses) {
    networks_.push_back({address, bits, pattern.port, storage});
  }
}

Owner StorageMap::of_file(const std::vector<std::string>& names) const {
  for (const Folder& folder : folders_) {
    const auto holds = [&](const std::string& name) { return is_under(name, folder.path); };
    if (std::any_of(names.begin(), names.end(), holds)) return {folder.storage};
  }
  return {};
}

Owner StorageMap::of_peer(const Peer& peer) const {
  for (const Network& network : networks_) {
    if (network.port.value_or(peer.port) != peer.port) continue;
    if (share_prefix(network.address, peer.address, network.bits)) return {network.storage};
  }
  return unnamed_;
}

}  // namespace iogate::traffic
