#include "node/step/spool.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

/// The number of the step that holds a job's ssh sessions, which is not measured.
constexpr std::string_view kExternStep = ".4294967292";

}  // namespace

// SPANK tells neither the folder nor the name.
Spool::Spool() {
  for (const int fd : list_proc(getpid(), "fd")) {
    sockaddr_un address{};
    socklen_t size = sizeof address - 1;
    if (getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0) continue;
    if (address.sun_family != AF_UNIX || address.sun_path[0] != '/') continue;
    const std::filesystem::path path(address.sun_path);
    const std::string name = path.filename();
    folder_ = path.parent_path();
    node_ = name.substr(0, name.rfind('_'));
    return;
  }
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (gethostname(host.data(), host.size() - 1) == 0) node_ = host.data();
}

int Spool::count_steps() const {
  int steps = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (entry.is_socket(ignored) && !entry.path().native().ends_with(kExternStep)) ++steps;
  }
  return std::max(steps, 1);
}

}  // namespace iogate::node
