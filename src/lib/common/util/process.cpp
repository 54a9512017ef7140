#include "common/util/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "common/util/file.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", errno_text());
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  void drain_into(std::string& target) {
    std::array<char, 65536> block{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(reader.get(), block.data(), block.size()));
    if (count > 0) {
      target.append(block.data(), static_cast<std::size_t>(count));
    } else {
      reader.reset();
    }
  }

  Descriptor reader;
  Descriptor writer;
};

/// Standard input, output and error.
using Streams = std::array<int, 3>;

pid_t spawn(const std::vector<std::string>& argv, const Streams& streams) {
  std::vector<char*> words;
  words.reserve(argv.size() + 1);
  for (const std::string& word : argv) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams.at(fd), fd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw Error("cannot run {}: {}", argv[0], errno_text());
  return pid;
}

pid_t fork_for(const std::function<std::string()>& action, const Streams& streams) {
  const pid_t pid = fork();
  if (pid < 0) throw Error("cannot start a process: {}", errno_text());
  if (pid > 0) {
    setpgid(pid, pid);
    return pid;
  }
  // Either side may run first. In a group of its own, the copy does not get the terminal's Ctrl-C.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd < 3; ++fd) dup2(streams.at(fd), fd);
  try {
    _exit(write_all(STDOUT_FILENO, action()) ? 0 : 1);
  } catch (const std::exception& failure) {
    write_all(STDERR_FILENO, failure.what());
    _exit(1);
  }
}

/// A process that waits for a hung file system may outlast SIGKILL, and is then left behind.
void kill_group(pid_t pid) {
  kill(-pid, SIGKILL);
  const Time deadline = steady_now() + Seconds(1);
  while (waitpid(pid, nullptr, WNOHANG) == 0 && steady_now() < deadline)
    std::this_thread::sleep_for(Seconds(0.001));
}

/// `start` makes the process, as the leader of a new group.
ProcessResult supervise(const std::string& name, const ProcessOptions& options,
                        const std::function<pid_t(const Streams&)>& start) {
  const Descriptor input(memfd_create("input", MFD_CLOEXEC));
  if (pwrite(input.get(), options.input.data(), options.input.size(), 0) < 0) {
    throw Error("cannot pass input to {}: {}", name, errno_text());
  }
  Pipe out;
  Pipe err;
  const pid_t pid = start({input.get(), out.writer.get(), err.writer.get()});
  out.writer.reset();
  err.writer.reset();

  ProcessResult result;
  const Time deadline = steady_now() + options.deadline;
  int status = 0;
  for (;;) {
    const bool open = out.reader.get() >= 0 || err.reader.get() >= 0;
    if (!open && waitpid(pid, &status, WNOHANG) != 0) break;
    const bool late =
        steady_now() > deadline || (options.cancelled != nullptr && *options.cancelled);
    if (late || result.out.size() + result.err.size() > options.output_limit) {
      kill_group(pid);
      if (late) throw Timeout("{} did not finish in {:g} s", name, options.deadline.count());
      throw Error("{} printed more than {} bytes", name, options.output_limit);
    }
    std::array<pollfd, 2> ready{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), open ? 50 : 1);
    if (ready[0].revents != 0) out.drain_into(result.out);
    if (ready[1].revents != 0) err.drain_into(result.err);
  }
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& argv, const ProcessOptions& options) {
  return supervise(argv.at(0), options,
                   [&](const Streams& streams) { return spawn(argv, streams); });
}

ProcessResult run_forked(const std::string& name, const std::function<std::string()>& action,
                         const ProcessOptions& options) {
  return supervise(name, options,
                   [&](const Streams& streams) { return fork_for(action, streams); });
}

std::string describe_failure(const std::vector<std::string>& argv, const ProcessResult& result) {
  const std::string_view complaint = trim(result.err);
  return fmt::format("{} exited with status {}{}{}", argv.at(0), result.status,
                     complaint.empty() ? "" : ": ", complaint.substr(0, complaint.find('\n')));
}

}  // namespace iogate
