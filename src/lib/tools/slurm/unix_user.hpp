#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

namespace iogate {

/// A user of this host, with all of that user's groups.
struct UnixUser {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;

  /// Empty if this host does not know the name.
  static std::optional<UnixUser> find(const std::string& name);

  /// Whether the file's mode gives this user `access`: R_OK, W_OK or X_OK. ACLs are not read.
  bool may(int access, const struct stat& file) const;
  /// Makes this process the user's for good. It needs root, and throws Error on failure.
  void become() const;
};

}  // namespace iogate
