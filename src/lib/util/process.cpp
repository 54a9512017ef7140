#include "util/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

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

pid_t spawn(const std::vector<std::string>& argv, const std::array<int, 3>& streams) {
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

}  // namespace

ProcessResult run_process(const std::vector<std::string>& argv, const ProcessOptions& options) {
  const Descriptor input(memfd_create("input", MFD_CLOEXEC));
  if (pwrite(input.get(), options.input.data(), options.input.size(), 0) < 0) {
    throw Error("cannot pass input to {}: {}", argv.at(0), errno_text());
  }
  Pipe out;
  Pipe err;
  const pid_t pid = spawn(argv, {input.get(), out.writer.get(), err.writer.get()});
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
      kill(-pid, SIGKILL);
      waitpid(pid, nullptr, 0);
      if (late) throw Error("{} did not finish in {:g} s", argv[0], options.deadline.count());
      throw Error("{} printed more than {} bytes", argv[0], options.output_limit);
    }
    std::array<pollfd, 2> ready{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), open ? 50 : 1);
    if (ready[0].revents != 0) out.drain_into(result.out);
    if (ready[1].revents != 0) err.drain_into(result.err);
  }
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

std::string describe_failure(const std::vector<std::string>& argv, const ProcessResult& result) {
  const std::string_view complaint = trim(result.err);
  return fmt::format("{} exited with status {}{}{}", argv.at(0), result.status,
                     complaint.empty() ? "" : ": ", complaint.substr(0, complaint.find('\n')));
}

}  // namespace iogate
