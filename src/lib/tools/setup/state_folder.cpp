// The folder's owner and mode are those of etc/tmpfiles.d/iogate.conf, for any SlurmUser.

#include "tools/setup/state_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate::setup {
namespace {

constexpr mode_t kMode = 03775;

std::optional<UnixUser> user_named(const std::string& name_or_number) {
  const std::optional<uid_t> uid = find_uid(name_or_number);
  return uid ? UnixUser::find(*uid) : std::nullopt;
}

void make_parents(const std::filesystem::path& folder) {
  const mode_t usual = umask(022);
  std::error_code failure;
  std::filesystem::create_directories(folder.parent_path(), failure);
  umask(usual);
  if (failure) throw Error("cannot make {}: {}", folder.string(), failure.message());
}

/// Empty if the folder is absent, or both may write in it.
std::string access_problem(const std::string& path, const UnixUser& slurm,
                           const UnixUser& monitor) {
  struct stat folder {};
  if (stat(path.c_str(), &folder) != 0 || (slurm.may(W_OK, folder) && monitor.may(W_OK, folder)))
    return "";
  return fmt::format(
      "slurmctld and the monitor must both write in {}. Give it the owner {}, the group {} and the "
      "mode {:o}.",
      path, slurm.name, monitor.gid, kMode);
}

}  // namespace

bool lacks_state_folder(const Config& config) {
  const auto look = [&] {
    return access(config.state_dir.c_str(), F_OK) != 0 && errno == ENOENT ? "absent" : "";
  };
  return !access_state(config, config.state_dir, look).empty();
}

void make_state_folder(const Config& config, const std::string& slurm_user) {
  const std::string path = config.state_dir.substr(0, config.state_dir.find_last_not_of('/') + 1);
  const std::optional<UnixUser> owner = user_named(slurm_user);
  if (!owner) throw Error("cannot make {}: there is no user {}", path, printable(slurm_user));
  const gid_t group = user_named(config.job_service.monitor_user).value_or(*owner).gid;
  make_parents(path);
  if (mkdir(path.c_str(), 0700) != 0) throw Error("cannot make {}: {}", path, errno_text());
  if (chown(path.c_str(), owner->uid, group) == 0 && chmod(path.c_str(), kMode) == 0) return;
  const std::string cause = errno_text();
  rmdir(path.c_str());
  throw Error("cannot give {} to {}: {}", path, owner->name, cause);
}

std::vector<std::string> state_folder_notes(const Config& config, const std::string& slurm_user) {
  std::vector<std::string> notes;
  const std::optional<UnixUser> slurm = user_named(slurm_user);
  const std::optional<UnixUser> monitor = user_named(config.job_service.monitor_user);
  if (!monitor) {
    notes.push_back(fmt::format(
        "The monitor's user {} does not exist. Create it{}, and run setup again.",
        config.job_service.monitor_user,
        config.job_service.monitor_user == kDefaultMonitorUser ? " with systemd-sysusers" : ""));
  } else if (slurm) {
    std::string problem = access_state(config, config.state_dir, [&] {
      return access_problem(config.state_dir, *slurm, *monitor);
    });
    if (!problem.empty()) notes.push_back(std::move(problem));
  }
  if (config.state_dir != Config().state_dir) {
    notes.push_back(
        fmt::format("The monitor's unit needs ReadWritePaths={}. Add it with \"systemctl edit "
                    "iogate-monitor\".",
                    config.state_dir));
  } else if (slurm_user != "slurm") {
    notes.push_back(
        fmt::format("iogate's tmpfiles.d/iogate.conf gives {} to the user slurm at each boot. Copy "
                    "that file to "
                    "/etc/tmpfiles.d, and write {} as the owner.",
                    config.state_dir, printable(slurm_user)));
  }
  return notes;
}

}  // namespace iogate::setup
