#pragma once

// Where a job's file lies, found from its descriptor or its path without asking its storage.

#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/service/storage_map.hpp"
#include "common/util/file.hpp"
#include "node/proc/mounts.hpp"
#include "node/proc/processes.hpp"

namespace iogate::node {

/// A folder or a network peer, as far as measuring cares.
struct Place {
  /// Empty while the job service has not said whose it is. Only then are the next three set.
  std::optional<traffic::Owner> owner{};
  /// The folder's names in slurmstepd's mount namespace.
  std::vector<std::string> names{};
  traffic::Peer server{};
  /// Whether it is taken for storage at a site that has not said which peers are.
  bool is_like_storage = false;

  /// That of a file system; empty for a peer.
  std::string device{};
  /// As traffic::Mount has them.
  bool is_remote = false;
  bool is_local = false;
  bool counts_fetches = false;

  /// With its owner, unless `map` is null.
  Place settled(const traffic::StorageMap* map) const;
  auto operator<=>(const Place&) const = default;
};

/// Finds places in the mount namespace, and below the root, of the process that uses them.
class PlaceFinder {
 public:
  /// Call at the start of a sample. `map` may be null, and must outlive the sample.
  void begin(const traffic::StorageMap* map);

  /// Where the node has mounted that file system. Empty if nowhere, or if it is no network's.
  std::string network_mount_of(const std::string& device);
  /// Empty if the descriptor is no file's.
  std::optional<Place> of_descriptor(const Process& process, int fd);
  /// That of the path or the descriptor in a sleeping thread's call.
  std::optional<Place> of_call(const Process& process, const Thread& thread);
  /// Empty unless a process has network mounts, and all are one place.
  std::optional<Place> of_only_network_mount(pid_t pid);
  /// The bytes that a process has mapped, by place. Of many processes, the first few in a sample
  /// stand for the rest.
  const std::map<Place, double>& of_mappings(pid_t pid);
  /// An absolute path of this process, without the symbolic links that can be read safely.
  std::string real_path(const std::string& path);

 private:
  struct Namespace {
    /// Its open "mountinfo", on which the kernel signals a change.
    Descriptor file;
    traffic::MountTable table;
    std::size_t bytes = 0;
    bool used_in_this_sample = false;
  };

  const traffic::MountTable& table_of(pid_t pid);
  const traffic::MountTable& own_table() { return table_of(self_); }
  std::optional<Place> of_path(pid_t pid, std::string_view path,
                               const traffic::Mount* mount = nullptr);
  std::string follow(pid_t pid, std::string folder, const std::string& path);

  const pid_t self_ = getpid();
  const traffic::StorageMap* map_ = nullptr;
  /// By the text of the link "ns/mnt" and, for a job's own namespace, the process's root.
  std::map<std::string, Namespace> namespaces_;
  /// For this sample only.
  std::map<pid_t, const traffic::MountTable*> tables_;
  /// That of slurmstepd, in which Mount is meant.
  std::string own_namespace_;
  /// What this sample may still read of the job's own mount tables, and of its mappings.
  std::size_t table_bytes_left_ = 0;
  std::size_t mapping_bytes_left_ = 0;
  std::map<Place, double> latest_mappings_;
};

}  // namespace iogate::node
