#include "tools/slurm/orders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate {
namespace {

Overrides read_unexpired(const std::string& path) {
  constexpr std::size_t kLimit = std::size_t{1} << 20;
  if (access(path.c_str(), F_OK) != 0) return {};
  try {
    if (!stamp_of(path).value_or(FileStamp{}).is_regular) throw Error("it is not a regular file");
    Overrides overrides = decode_overrides(read_file(path, kLimit));
    std::erase_if(overrides.entries, [](const auto& entry) { return entry.is_over(wall_now()); });
    return overrides;
  } catch (const Error& error) {
    throw Error("{}: {}; remove the file to clear all overrides", path, error.what());
  }
}

}  // namespace

Overrides read_overrides(const Config& config) {
  const std::string path = overrides_path(config.state_dir);
  return decode_overrides(
      access_state(config, path, [&] { return encode_overrides(read_unexpired(path)); }));
}

Overrides edit_overrides(const Config& config, const std::function<void(Overrides&)>& edit) {
  const std::string path = overrides_path(config.state_dir);
  return decode_overrides(access_state(config, path, [&] {
    const Descriptor lock(
        open((path + ".lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0660));
    if (lock.get() < 0 || flock(lock.get(), LOCK_EX) != 0) {
      throw Error("cannot write in {}: {}; run this as root on the controller", config.state_dir,
                  errno_text());
    }
    Overrides overrides = read_unexpired(path);
    edit(overrides);
    std::string text = encode_overrides(overrides);
    replace_file(path, text, 0644, true);
    return text;
  }));
}

}  // namespace iogate
