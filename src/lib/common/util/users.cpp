#include "common/util/users.hpp"

#include <grp.h>
#include <pwd.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <climits>

namespace iogate {
namespace {

template <typename LookUp, typename Key>
std::optional<UnixUser> find_with(LookUp look_up, Key key) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  look_up(key, &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return std::nullopt;
  return UnixUser{entry.pw_name, entry.pw_uid, entry.pw_gid};
}

}  // namespace

std::optional<UnixUser> UnixUser::find(const std::string& name) {
  return find_with(getpwnam_r, name.c_str());
}
std::optional<UnixUser> UnixUser::find(uid_t uid) { return find_with(getpwuid_r, uid); }

std::vector<gid_t> UnixUser::groups() const {
  std::vector<gid_t> all(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  all.resize(std::max(getgrouplist(name.c_str(), gid, all.data(), &count), 0));
  return all;
}

bool UnixUser::is_in(gid_t group) const { return std::ranges::count(groups(), group) > 0; }

bool UnixUser::may(int access, const struct stat& file) const {
  if (uid == 0) return true;
  const int group_or_other = is_in(file.st_gid) ? 3 : 0;
  return ((file.st_mode >> (uid == file.st_uid ? 6 : group_or_other)) &
          static_cast<mode_t>(access)) != 0;
}

std::optional<uid_t> find_uid(const std::string& user) {
  uid_t uid = 0;
  const char* end = user.data() + user.size();
  const auto [stop, error] = std::from_chars(user.data(), end, uid);
  if (error == std::errc() && stop == end) return uid;
  const std::optional<UnixUser> found = UnixUser::find(user);
  return found ? std::optional(found->uid) : std::nullopt;
}

const std::string& UserNames::of(uid_t uid) {
  std::string& name = names_[uid];
  if (name.empty()) name = UnixUser::find(uid).value_or(UnixUser{std::to_string(uid)}).name;
  return name;
}

}  // namespace iogate
