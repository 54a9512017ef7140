#include "tools/transfer/wait_for_slot.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "node/proc/proc.hpp"
#include "node/proc/sockets.hpp"
#include "tools/transfer/slot_holder.hpp"

namespace iogate::transfer {
namespace {

constexpr Seconds kLongWait{60};
/// A holder that has been silent for this long hangs.
constexpr Seconds kLongestSilence{60};
/// Silence is counted in these, so that the time for which the job is suspended does not add to it.
constexpr Seconds kSlice{0.25};

/// Signals for the job are the command's, and so are its descriptors and its folder.
[[noreturn]] void become_holder(const service::ServiceLocation& service,
                                const service::Transfer& request, const Client& client) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  setsid();
  prctl(PR_SET_NAME, node::kSlotHolderName);
  // The list has a limit, so it is asked for until only these two and its own are left.
  for (bool has_closed = true; has_closed;) {
    has_closed = false;
    for (const int fd : node::list_proc(getpid(), "fd")) {
      if (fd != client.ended && fd != client.channel && close(fd) == 0) has_closed = true;
    }
  }
  // Or the next descriptors would get these numbers, which a child takes for its streams.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) (void)open("/dev/null", O_RDWR);
  try {
    if (chdir("/") == 0) hold_slots(service, request, client);
  } catch (const std::exception&) {
    // The command sees the channel close, and goes on.
  }
  std::_Exit(0);
}

/// Returns this end of the channel. The holder is a grandchild, as the command may wait for all its
/// children.
int start_holder(const service::ServiceLocation& service, const service::Transfer& request) {
  const pid_t own = getpid();
  const Descriptor ended(static_cast<int>(syscall(SYS_pidfd_open, own, 0)));
  std::array<int, 2> ends{};
  if (ended.get() < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot watch the command: {}", errno_text());
  const Descriptor theirs(ends[1]);
  std::error_code ignored;
  const std::string folder = std::filesystem::current_path(ignored);
  const pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    if (fork() == 0) become_holder(service, request, {own, ended.get(), theirs.get(), folder});
    std::_Exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
  return ends[0];
}

}  // namespace

void wait_for_slots(const service::ServiceLocation& service, const service::Transfer& request,
                    std::optional<Seconds> max_wait,
                    const std::function<void(const std::string&)>& say) {
  const Time began = steady_now();
  // Even with no time to wait, a slot that is free should be taken without a warning.
  const Time deadline = max_wait ? began + std::max(*max_wait, kSlice) : Time::max();
  const Descriptor channel(start_holder(service, request));
  std::string reason = "no answer in time";
  bool has_told = false;
  for (Seconds silence{0}; silence < kLongestSilence;) {
    const Time asked = steady_now();
    if (service::wait_until_ready(channel.get(), POLLIN, std::min(asked + kSlice, deadline))) {
      std::array<char, service::kMaxText> packet{};
      const ssize_t size = recv(channel.get(), packet.data(), packet.size(), 0);
      if (size <= 0) throw Error("the process that asks for the slot has ended");
      const std::string text =
          printable({packet.data() + 1, static_cast<std::size_t>(size - 1)}, 300);
      const auto news = static_cast<News>(packet[0]);
      if (news == News::kGranted && text.empty()) return;
      if (news == News::kGranted) throw Error("{}", text);
      if (news == News::kWaiting) reason = text;
      if (news == News::kNotice) {
        say(text);
        has_told = true;
      } else if (steady_now() - began >= kLongWait && !std::exchange(has_told, true)) {
        say("waiting for a transfer slot; " + reason);
      }
      silence = {};
    }
    silence += std::min(steady_now() - asked, kSlice);
    if (steady_now() >= deadline) throw Error("--max-wait has run out ({})", reason);
  }
  throw Error("the process that asks for the slot hangs");
}

}  // namespace iogate::transfer
