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
bool add_acl(int fd, uid_t reader) {
  const auto entry = [](std::uint16_t tag, std::uint16_t rights, uid_t id = ACL_UNDEFINED_ID) {
    return posix_acl_xattr_entry{htole16(tag), htole16(rights), htole32(id)};
  };
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } acl{{htole32(POSIX_ACL_XATTR_VERSION)},
        {entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE), entry(ACL_USER, ACL_READ, reader),
         entry(ACL_GROUP_OBJ, ACL_READ), entry(ACL_MASK, ACL_READ), entry(ACL_OTHER, 0)}};
  return fsetxattr(fd, "system.posix_acl_access", &acl, sizeof acl, 0) == 0;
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

void replace_private_file(const std::string& path, std::string_view content,
                          std::optional<uid_t> reader) {
  bool readable = !reader || *reader == 0 || *reader == geteuid();
  struct stat file {};
  replace_file(path, content, [&](int fd) {
    if (fchmod(fd, 0640) != 0 || fstat(fd, &file) != 0) return false;
    readable =
        readable || (geteuid() == 0 ? fchown(fd, *reader, file.st_gid) == 0 : add_acl(fd, *reader));
    return true;
  });
  if (readable || is_in_group(*reader, file.st_gid)) return;
  throw Error("user {} cannot read {}, whose file system has no ACLs; add that user to group {}",
              *reader, path, file.st_gid);
}

}  // namespace iogate
