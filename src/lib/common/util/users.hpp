#pragma once

// Asks the host's name service, which may use the network. A failure counts as no such name.

#include <sys/stat.h>
#include <sys/types.h>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace iogate {

struct UnixUser {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;

  static std::optional<UnixUser> find(const std::string& name);
  static std::optional<UnixUser> find(uid_t uid);

  /// With the primary one.
  std::vector<gid_t> groups() const;
  bool is_in(gid_t group) const;
  /// Whether the file's mode gives this user `access`: R_OK, W_OK or X_OK. ACLs are not read.
  bool may(int access, const struct stat& file) const;
};

/// `user` is a name or a number.
std::optional<uid_t> find_uid(const std::string& user);

/// Looks each user up once.
class UserNames {
 public:
  /// The number itself, if it has no name.
  const std::string& of(uid_t uid);

 private:
  std::unordered_map<uid_t, std::string> names_;
};

}  // namespace iogate
