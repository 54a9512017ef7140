#include "slurm/orders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "util/error.hpp"
#include "util/file.hpp"

namespace iogate {

Overrides read_overrides(const Config& config) {
  constexpr std::size_t kLimit = std::size_t{1} << 20;
  const std::string path = overrides_path(config.state_dir);
  if (access(path.c_str(), F_OK) != 0) return {};
  try {
    Overrides overrides = decode_overrides(read_file(path, kLimit));
    std::erase_if(overrides.entries,
                  [](const auto& entry) { return entry.until && *entry.until <= wall_now(); });
    return overrides;
  } catch (const Error& error) {
    throw Error("{}: {}; remove the file to clear all overrides", path, error.what());
  }
}

void edit_overrides(const Config& config, const std::function<void(Overrides&)>& edit) {
  const std::string path = overrides_path(config.state_dir);
  const Descriptor lock(
      open((path + ".lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0660));
  if (lock.get() < 0 || flock(lock.get(), LOCK_EX) != 0) {
    throw Error("cannot write in {}: {}; run this as root on the controller", config.state_dir,
                errno_text());
  }
  Overrides overrides = read_overrides(config);
  edit(overrides);
  replace_file(path, encode_overrides(overrides), 0644, true);
}

}  // namespace iogate
