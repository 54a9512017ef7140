#pragma once

// Whose some traffic is: which SE a path or a network peer belongs to.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/service/messages.hpp"

namespace iogate::traffic {

/// An IPv6 address. One of IPv4 is mapped into it, as ::ffff:10.1.0.7.
using IpAddress = std::array<std::uint8_t, 16>;
IpAddress mapped_ipv4(const void* four_bytes);
std::optional<IpAddress> parse_ip(const std::string& text);
/// Asks the name service, and so may block. Empty if the name is unknown.
std::vector<IpAddress> resolve(const std::string& name);

/// Whether `path` is `folder` or lies below it.
bool is_under(std::string_view path, std::string_view folder);

struct Peer {
  IpAddress address{};
  int port = 0;

  auto operator<=>(const Peer&) const = default;
};

/// Whose some traffic is.
struct Owner {
  /// The SE's name, or empty.
  std::string storage;
  /// No Mount or Hosts names it: it is network traffic at a site that has not said which is
  /// storage.
  bool presumed = false;

  bool is_storage() const { return presumed || !storage.empty(); }
  auto operator<=>(const Owner&) const = default;
};

/// Ties files and peers to SEs by their Mount and Hosts. The most specific item wins.
///
/// Network traffic that no item names is presumed to be the default SE's, if that has no items. If
/// no SE has any and none is the default, it is presumed to be storage, but no SE's.
class StorageMap {
 public:
  using Resolver = std::function<std::vector<IpAddress>(const std::string&)>;

  explicit StorageMap(const std::vector<service::NodeSettings::Storage>& storage = {},
                      const Resolver& resolver = resolve);

  /// `names` are those of one file. Only a Mount gives it an owner.
  Owner of_file(const std::vector<std::string>& names) const;
  Owner of_peer(const Peer& peer) const;

  /// The names in Hosts that had no address.
  const std::vector<std::string>& unresolved() const { return unresolved_; }

 private:
  struct Folder {
    std::string path;
    std::string storage;
  };

  struct Network {
    IpAddress address;
    int bits;
    std::optional<int> port;
    std::string storage;
  };

  void add_hosts(const PeerPattern& pattern, const std::string& storage, const Resolver& resolver);

  /// Both with the most specific first.
  std::vector<Folder> folders_;
  std::vector<Network> networks_;
  Owner unnamed_;
  std::vector<std::string> unresolved_;
};

}  // namespace iogate::traffic
