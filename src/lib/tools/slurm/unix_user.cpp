#include "tools/slurm/unix_user.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "common/util/error.hpp"
#include "common/util/file.hpp"

namespace iogate {

std::optional<UnixUser> UnixUser::find(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  if (user == nullptr) return std::nullopt;
  UnixUser found{name, user->pw_uid, user->pw_gid, std::vector<gid_t>(NGROUPS_MAX)};
  int count = NGROUPS_MAX;
  found.groups.resize(
      std::max(getgrouplist(name.c_str(), found.gid, found.groups.data(), &count), 0));
  return found;
}

bool UnixUser::may(int access, const struct stat& file) const {
  if (uid == 0) return true;
  const bool in_group = std::find(groups.begin(), groups.end(), file.st_gid) != groups.end();
  const int shift = uid == file.st_uid ? 6 : in_group ? 3 : 0;
  return ((file.st_mode >> shift) & static_cast<mode_t>(access)) != 0;
}

void UnixUser::become() const {
  if (setgroups(groups.size(), groups.data()) == 0 && setgid(gid) == 0 && setuid(uid) == 0) return;
  throw Error("cannot become {}: {}", name, errno_text());
}

}  // namespace iogate
