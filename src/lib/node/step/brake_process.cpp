#include "node/step/brake_process.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <vector>

#include "common/util/error.hpp"

namespace iogate::node {
namespace {

constexpr int kLeavingMilliseconds = 300;

std::string program_path() {
  static const char here = 0;
  Dl_info plugin{};
  if (dladdr(&here, &plugin) == 0) return "";
  return std::filesystem::path(plugin.dli_fname).replace_filename("iogate-brake");
}

}  // namespace

bool BrakeProcess::is_installed() {
  static const bool is_there = access(program_path().c_str(), X_OK) == 0;
  return is_there;
}

BrakeProcess::BrakeProcess(const CpuGroup& group) : quota_(group.folder) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot start iogate-brake: {}", errno_text());
  socket_.reset(ends[0]);
  const Descriptor theirs(ends[1]);

  std::vector<std::string> words{program_path(), group.folder, group.leaf};
  if (group.parent) words.push_back(*group.parent);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<char*, 1> no_environment{};

  // slurmstepd's own error output is the job's.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
  pid_t pid = 0;
  errno =
      posix_spawn(&pid, arguments[0], &actions, nullptr, arguments.data(), no_environment.data());
  const std::string cause = errno != 0 ? errno_text() : "";
  posix_spawn_file_actions_destroy(&actions);
  if (!cause.empty()) throw Error("cannot run {}: {}", words[0], cause);
  // Slurm waits for any child, and may have been quicker.
  int status = 0;
  if (waitpid(pid, &status, 0) == pid && status != 0)
    throw Error("this kernel takes no CPU quota for {}", group.folder);
}

BrakeProcess::~BrakeProcess() {
  quota_.lift();
  shutdown(socket_.get(), SHUT_WR);
  pollfd end{socket_.get(), POLLIN, 0};
  poll(&end, 1, kLeavingMilliseconds);
}

bool BrakeProcess::order(Seconds length) const {
  const std::string text = std::to_string(std::lround(1000 * length.count()));
  return send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

void BrakeProcess::pause(Seconds length) const {
  if (!order(length)) throw Error("iogate-brake takes no order: {}", errno_text());
}

void BrakeProcess::resume() const {
  order(Seconds(0));
  quota_.lift();
}

}  // namespace iogate::node
