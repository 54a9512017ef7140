#include "common/util/private_file.hpp"

#include <endian.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/util/error.hpp"
#include "common/util/file.hpp"

namespace iogate {
namespace {

/// What "setfacl -m u:READER:r" does to a file of mode 0640.
bool add_acl(const std::string& path, uid_t reader) {
  const auto entry = [](std::uint16_t tag, std::uint16_t rights, uid_t id = ACL_UNDEFINED_ID) {
    return posix_acl_xattr_entry{htole16(tag), htole16(rights), htole32(id)};
  };
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } acl{{htole32(POSIX_ACL_XATTR_VERSION)},
        {entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE), entry(ACL_USER, ACL_READ, reader),
         entry(ACL_GROUP_OBJ, ACL_READ), entry(ACL_MASK, ACL_READ), entry(ACL_OTHER, 0)}};
  return lsetxattr(path.c_str(), "system.posix_acl_access", &acl, sizeof acl, 0) == 0;
}

bool is_in_group(uid_t uid, gid_t group) {
  passwd entry{};
  passwd* user = nullptr;
  std::array<char, 16384> strings{};
  getpwuid_r(uid, &entry, strings.data(), strings.size(), &user);
  std::array<gid_t, 1024> groups{};
  int count = groups.size();
  return user != nullptr && getgrouplist(user->pw_name, user->pw_gid, groups.data(), &count) > 0 &&
         std::find(groups.begin(), groups.begin() + count, group) != groups.begin() + count;
}

}  // namespace

void let_read(const std::string& path, std::optional<uid_t> reader) {
  struct stat file {};
  if (!reader || *reader == 0 || *reader == geteuid() || lstat(path.c_str(), &file) != 0) return;
  if (geteuid() == 0 ? lchown(path.c_str(), *reader, file.st_gid) == 0 : add_acl(path, *reader))
    return;
  if (is_in_group(*reader, file.st_gid)) return;
  throw Error(
      "user {} cannot read the monitor's files, since StateDir has no ACLs; add that user to group "
      "{}",
      *reader, file.st_gid);
}

void replace_private_file(const std::string& path, std::string_view content,
                          std::optional<uid_t> reader) {
  std::string problem;
  replace_file(path, content, [&](int fd, const std::string& temporary) {
    if (fchmod(fd, 0640) != 0) return false;
    problem = failure_of([&] { let_read(temporary, reader); });
    return true;
  });
  if (!problem.empty()) throw Error("{}", problem);
}

}  // namespace iogate
