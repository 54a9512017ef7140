#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "common/service/storage_map.hpp"
#include "common/util/file.hpp"

namespace iogate::node {

/// Where a file lies, as far as measuring cares.
struct Place {
  traffic::Owner owner;
  /// As traffic::Mount has them.
  std::string driver;
  bool counts_fetches = true;

  auto operator<=>(const Place&) const = default;
};

/// Finds the place of a path from the path alone, in the mount namespace of the process that has
/// it.
class PlaceFinder {
 public:
  /// Call at the start of a sample. `map` must outlive the sample.
  void begin(const traffic::StorageMap& map);

  Place of_path(pid_t pid, std::string_view path);
  /// The place of the largest file that a process has mapped. Of many processes, the first few in
  /// a sample stand for the rest.
  std::optional<Place> of_mappings(pid_t pid);
  /// The place of all mounts of a driver, if they have one and the same.
  std::optional<Place> of_driver(pid_t pid, std::string_view driver);

 private:
  struct Namespace {
    /// Its open "mountinfo", on which the kernel signals a change.
    Descriptor file;
    traffic::MountTable table;
    std::size_t bytes = 0;
    bool used_in_this_sample = false;
  };

  const traffic::MountTable& table_of(pid_t pid);

  const traffic::StorageMap* map_ = nullptr;
  /// By the text of the link "ns/mnt".
  std::map<std::string, Namespace> namespaces_;
  /// For this sample only.
  std::map<pid_t, const traffic::MountTable*> tables_;
  /// That of slurmstepd, in which Mount is meant.
  std::string own_namespace_;
  /// What this sample may still read of the job's own mount tables, and of its mappings.
  std::size_t table_bytes_left_ = 0;
  std::size_t mapping_bytes_left_ = 0;
  std::optional<Place> latest_mapping_;
};

}  // namespace iogate::node
