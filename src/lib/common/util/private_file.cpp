#include "common/util/private_file.hpp"

#include <sys/acl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <memory>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/users.hpp"

namespace iogate {
namespace {

bool add_acl(const std::string& path, uid_t reader) {
  const std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)> acl(
      acl_from_text(fmt::format("u::rw,u:{}:r,g::r,m::r,o::-", reader).c_str()), acl_free);
  return acl && acl_set_file(path.c_str(), ACL_TYPE_ACCESS, acl.get()) == 0;
}

}  // namespace

void let_read(const std::string& path, std::optional<uid_t> reader) {
  struct stat file {};
  if (!reader || *reader == 0 || *reader == geteuid() || lstat(path.c_str(), &file) != 0) return;
  if (geteuid() == 0 ? lchown(path.c_str(), *reader, file.st_gid) == 0 : add_acl(path, *reader))
    return;
  if (const std::optional<UnixUser> user = UnixUser::find(*reader);
      user && user->is_in(file.st_gid))
    return;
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
