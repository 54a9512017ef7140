// usage: iogate-brake GROUP LEAF [PARENT]
//
// Pauses the threads in the cgroup folder GROUP, for the node plugin. Standard input is a packet
// socket, on which each packet is the length of a pause in milliseconds, or 0 to end one. LEAF is
// the folder at or below GROUP that takes processes. With PARENT, GROUP was made for the brake, and
// is removed at the end.
//
// It is a process of its own so that a pause ends whatever happens to slurmstepd.

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "brake/burner.hpp"
#include "common/service/pause_limits.hpp"

namespace iogate::brake {
namespace {

using std::chrono::milliseconds;

/// Empty once the other end has closed.
std::optional<milliseconds> next_order() {
  std::array<char, 16> text{};
  if (recv(STDIN_FILENO, text.data(), text.size() - 1, 0) <= 0) return std::nullopt;
  return milliseconds(std::strtol(text.data(), nullptr, 10));
}

/// Returns true once the other end has closed, and false on a failure.
bool follow_orders(Burner& burner) {
  constexpr Time kNoPause = Time::max();
  for (Time until = kNoPause;;) {
    std::array<pollfd, 2> inputs{{{STDIN_FILENO, POLLIN, 0}, {burner.events(), POLLIN, 0}}};
    const Seconds left = std::clamp(until - steady_now(), Seconds(0), Seconds(3600));
    poll(inputs.data(), inputs.size(),
         static_cast<int>(std::chrono::ceil<milliseconds>(left).count()));
    if (inputs[0].revents != 0) {
      const std::optional<milliseconds> length = next_order();
      if (!length) return true;
      const bool begins = until == kNoPause && *length > milliseconds(0);
      // No order prolongs a pause.
      until = std::min(until, steady_now() + std::min<Seconds>(*length, service::kLongestPause));
      if (begins && !burner.begin()) return false;
    }
    if (steady_now() >= until) {
      burner.end();
      until = kNoPause;
    }
    if (inputs[1].revents != 0 && !burner.handle_event()) return false;
  }
}

void remove_group(const std::string& group, const std::string& parent) {
  // The job may be forking meanwhile.
  constexpr int kTries = 5;
  for (int tries = 0; tries < kTries && rmdir(group.c_str()) != 0 && errno == EBUSY; ++tries) {
    std::ifstream members(group + "/cgroup.procs");
    for (std::string pid; std::getline(members, pid);)
      cgroups::write_setting(parent + "/cgroup.procs", pid);
  }
}

int run(const std::string& group, const std::string& leaf, const char* parent) {
  // Signals for the job, or for slurmstepd's session, must not end it in the middle of a pause.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  closefrom(STDERR_FILENO + 1);
  const cgroups::CpuQuota quota(group);
  if (chdir("/") != 0 || !quota.lift()) return EXIT_FAILURE;
  // Slurm must not take it for a part of the job, or wait for it.
  if (const pid_t child = fork(); child != 0) return child > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  setsid();
  std::optional<Burner> burner(std::in_place, quota, leaf);
  if (!follow_orders(*burner)) return EXIT_FAILURE;
  burner.reset();
  if (parent != nullptr) remove_group(group, parent);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace iogate::brake

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    (void)std::fputs("iogate-brake is run by iogate's node plugin\n", stderr);
    return 2;
  }
  try {
    return iogate::brake::run(argv[1], argv[2], argv[3]);
  } catch (const std::exception&) {
    return EXIT_FAILURE;
  }
}
