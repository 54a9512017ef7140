#include "monitor/daemon/state_dir.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/config/locate.hpp"
#include "common/config/slurm_conf.hpp"
#include "common/util/error.hpp"
#include "common/util/log.hpp"
#include "common/util/users.hpp"

namespace iogate {
namespace {

constexpr int kControllersVersion = 1;
constexpr const char* kControllersFile = "/controllers.json";

void make_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    // Every user reads the gate's status here, whatever the umask.
    if (mkdir(folder.c_str(), 0755) == 0) {
      chmod(folder.c_str(), 0755);
    } else if (errno != EEXIST) {
      throw Error("cannot create StateDir {}: {}", path, errno_text());
    }
  }
}

std::optional<uid_t> slurm_user() {
  if (access(slurm_conf_path().c_str(), R_OK) != 0) return std::nullopt;
  return find_uid(SlurmConf(slurm_conf_path()).get("SlurmUser").text);
}

/// The gate writes here too, as SlurmUser.
void share_with_gate(const std::string& path) {
  const std::optional<uid_t> owner = slurm_user();
  if (!owner || *owner == 0 || *owner == geteuid()) return;
  if (chown(path.c_str(), *owner, getegid()) == 0 && chmod(path.c_str(), 03775) == 0) return;
  log_line(
      fmt::format("slurmctld cannot write in {0}; as root, run: install -d -o {1} -g {2} "
                  "-m 3775 {0}",
                  path, *owner, getegid()));
}

}  // namespace

StateDir::StateDir(std::string path) : path_(std::move(path)) { acquire(); }

void StateDir::acquire() {
  if (access(path_.c_str(), F_OK) != 0) {
    make_folders(path_);
    share_with_gate(path_);
  }
  // Whoever can open the file can lock it, and so keep the monitor from starting.
  const std::string file = path_ + "/monitor.lock";
  lock_.reset(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (lock_.get() < 0) throw Error("cannot open {}: {}", file, errno_text());
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
  const std::string cause = errno == EWOULDBLOCK ? "another monitor is running" : errno_text();
  lock_.reset();
  throw Error("cannot lock StateDir {}: {}", path_, cause);
}

bool StateDir::is(const std::string& path) const {
  struct stat own {};
  struct stat other {};
  return path == path_ || (stat(path_.c_str(), &own) == 0 && stat(path.c_str(), &other) == 0 &&
                           own.st_dev == other.st_dev && own.st_ino == other.st_ino);
}

void StateDir::keep() {
  struct stat status {};
  if (fstat(lock_.get(), &status) == 0 && status.st_nlink > 0) return;
  saved_.clear();
  acquire();
}

std::map<std::string, Json> StateDir::load_controllers() const {
  const std::string file = path_ + kControllersFile;
  if (access(file.c_str(), F_OK) != 0) return {};
  const auto members =
      parse_versioned(read_file(file, kStateFileLimit), kControllersVersion)["resources"].members();
  return {members.begin(), members.end()};
}

void StateDir::save_controllers(const std::map<std::string, Json>& states) {
  if (states.empty()) return;
  Json resources = Json::object();
  for (const auto& [name, state] : states) resources.set(name, state);
  std::string text =
      Json::object({{"version", kControllersVersion}, {"resources", resources}}).dump();
  if (text == saved_) return;
  replace_file(path_ + kControllersFile, text + '\n', 0644);
  saved_ = std::move(text);
}

}  // namespace iogate
