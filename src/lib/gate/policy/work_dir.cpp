#include "gate/policy/work_dir.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace iogate {
namespace {

/// With exactly one slash after each component.
std::string plain_folder(std::string_view folder) {
  std::string plain(folder);
  if (!plain.ends_with('/')) plain += '/';
  // sbatch --chdir passes an absolute path on as it was typed.
  if (plain.find("//") == std::string::npos && plain.find("./") == std::string::npos) return plain;
  return std::filesystem::path(plain).lexically_normal();
}

}  // namespace

bool matches_folder(const std::vector<std::string>& patterns, std::string_view folder) {
  if (patterns.empty()) return true;
  if (folder.empty()) return false;
  const std::string with_slash = plain_folder(folder);
  const std::string without = with_slash.substr(0, with_slash.size() - 1);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), with_slash.c_str(), 0) == 0 ||
           fnmatch(pattern.c_str(), without.c_str(), 0) == 0;
  });
}

MountIndex::MountIndex(const Config& config) {
  for (ResourceId id = 0; id < config.resources.size(); ++id) {
    for (const std::string_view mount : config.resources[id].traffic.mounts) {
      mounts_.emplace(mount == "/" ? "" : mount, id);
    }
  }
}

std::optional<ResourceId> MountIndex::storage_of(std::string_view folder) const {
  if (mounts_.empty() || !folder.starts_with('/')) return std::nullopt;
  const std::string plain = plain_folder(folder);
  for (std::string_view above = plain; !above.empty();) {
    above = above.substr(0, above.rfind('/'));
    if (const auto found = mounts_.find(above); found != mounts_.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace iogate
