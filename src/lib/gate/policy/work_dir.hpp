#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/config/config.hpp"

namespace iogate {

// A working directory is taken as text, with "." and ".." worked out. Symbolic links are not
// followed, because slurmctld must not touch a file system that may hang.

/// Whether the folder matches one of the glob patterns, or there are none. A folder matches
/// "/scratch/*" if it is /scratch or lies under it.
bool matches_folder(const std::vector<std::string>& patterns, std::string_view folder);

/// Finds the SE of a folder in a time that does not grow with the number of SEs.
class MountIndex {
 public:
  /// The configuration must outlive it.
  explicit MountIndex(const Config& config);

  /// The SE with the longest Mount that is the folder or lies above it.
  std::optional<ResourceId> storage_of(std::string_view folder) const;
  bool empty() const { return mounts_.empty(); }

 private:
  /// By path, with no slash at the end; so "/" is the empty text.
  std::unordered_map<std::string_view, ResourceId> mounts_;
};

}  // namespace iogate
