#include "common/config/unix_names.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <system_error>

#include "common/util/text.hpp"

namespace iogate {
namespace {

using Names = std::unordered_map<std::uint32_t, std::string>;

template <typename Entry, typename Id>
struct Database {
  std::string_view kind;
  int (*find)(const char*, Entry*, char*, std::size_t, Entry**);
  Id Entry::*id;
};

template <typename Entry, typename Id>
Names look_up(const Database<Entry, Id>& database, const std::vector<std::string>& names,
              const Names& earlier, std::string& problem) {
  // A grid VO's group can list thousands of pool accounts.
  constexpr std::size_t kBufferSize = std::size_t{1} << 20;
  std::vector<char> buffer(names.empty() ? 0 : kBufferSize);
  Names found;
  for (const std::string& name : names) {
    Entry entry{};
    Entry* result = nullptr;
    const int failure = database.find(name.c_str(), &entry, buffer.data(), buffer.size(), &result);
    if (result != nullptr) found.emplace(entry.*database.id, name);
    if (failure == 0) continue;
    for (const auto& known : earlier) {
      if (known.second == name) found.insert(known);
    }
    if (!problem.empty()) continue;
    problem = fmt::format("cannot look up the {} {}: {}", database.kind, printable(name),
                          std::generic_category().message(failure));
  }
  return found;
}

std::string_view name_in(const Names& names, std::uint32_t id) {
  const auto found = names.find(id);
  return found == names.end() ? std::string_view() : found->second;
}

}  // namespace

UnixNames::UnixNames(const Config& config, const UnixNames& earlier) {
  std::vector<std::string> users;
  for (const Rule& rule : config.rules)
    users.insert(users.end(), rule.users.begin(), rule.users.end());
  const Database<passwd, uid_t> passwords{"user", getpwnam_r, &passwd::pw_uid};
  users_ = look_up(passwords, users, earlier.users_, problem_);
  if (!config.job_service.addresses.empty()) {
    monitor_user_ =
        look_up(passwords, {config.job_service.monitor_user}, earlier.monitor_user_, problem_);
  }
  std::vector<std::string> groups;
  for (const VoConfig& vo : config.vos)
    groups.insert(groups.end(), vo.groups.begin(), vo.groups.end());
  groups_ = look_up(Database<::group, gid_t>{"group", getgrnam_r, &::group::gr_gid}, groups,
                    earlier.groups_, problem_);
}

std::string_view UnixNames::user(std::uint32_t id) const { return name_in(users_, id); }
std::string_view UnixNames::group(std::uint32_t id) const { return name_in(groups_, id); }

std::optional<std::uint32_t> UnixNames::monitor_uid() const {
  return monitor_user_.empty() ? std::nullopt : std::optional(monitor_user_.begin()->first);
}

}  // namespace iogate
