#include "monitor/steer/storage_finder.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// This needs no name service, and so still holds when a name has got other addresses.
std::optional<ResourceId> storage_with_host(const Config& config, const Location& location) {
  const auto names_it = [&](const PeerPattern& host) {
    return iequals(host.host, location.host) && host.port.value_or(location.port) == location.port;
  };
  for (ResourceId id = 0; id < config.resources.size(); ++id) {
    if (std::ranges::any_of(config.resources[id].traffic.hosts, names_it)) return id;
  }
  return std::nullopt;
}

std::optional<ResourceId> storage_at(const Location& location, const Config& config,
                                     const traffic::StorageMap& map) {
  if (location.host.empty()) return config.find_storage(map.of_file({location.path}).storage);
  for (const std::string& text : location.addresses) {
    const std::optional<traffic::IpAddress> address = traffic::parse_ip(text);
    if (!address) continue;
    const traffic::Owner owner = map.of_peer({*address, location.port});
    if (!owner.presumed && !owner.storage.empty()) return config.find_storage(owner.storage);
  }
  if (const std::optional<ResourceId> id = storage_with_host(config, location)) return id;
  // Grid sites know an SE by its host, as its name or an Alias.
  return config.find_storage(location.host);
}

}  // namespace

ResourceId storage_for(const Transfer& transfer, const Config& config, const Classifier& classifier,
                       const traffic::StorageMap& map) {
  if (!transfer.storage.empty()) {
    if (const std::optional<ResourceId> id = config.find_storage(transfer.storage)) return *id;
    throw Error("no SE is named '{}'", printable(transfer.storage));
  }
  if (!transfer.file_path.empty()) {
    if (const auto id = classifier.place({transfer.file_host, transfer.file_path}).storage)
      return *id;
  }
  std::optional<ResourceId> own = config.find_storage(transfer.job_storage);
  if (!own) own = config.default_storage;
  bool has_url = false;
  for (const Location& location : transfer.locations) {
    // With neither Mount nor Hosts, the job's SE may well be that of a URL that nothing names.
    if (has_url && location.host.empty() && own && config.resources[*own].traffic.empty()) break;
    has_url = has_url || !location.host.empty();
    if (const auto id = classifier.place({location.authority, location.path}).storage) return *id;
    if (const auto id = storage_at(location, config, map)) return *id;
  }
  if (own) return *own;
  throw Error("the job has no SE and none is the default; give --storage");
}

}  // namespace iogate::service
