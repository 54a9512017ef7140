#include "monitor/usage/store_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "common/util/error.hpp"
#include "common/util/file.hpp"

namespace iogate {
namespace {
constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
/// It names users and their jobs, which PrivateData may hide from other users.
constexpr mode_t kMode = 0640;
}  // namespace

std::string usage_path(const std::string& state_dir) { return state_dir + "/usage.json"; }

UsageStore load_usage(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 && errno == ENOENT) return {};
  if (file.st_mode != 0 && !S_ISREG(file.st_mode)) throw Error("{} is not a file", path);
  const std::string text = read_file(path, kMaxBytes);
  try {
    return UsageStore::decode(text);
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  }
}

bool StoreFile::follow(const std::string& path) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp && path == path_) return false;
  path_ = path;
  const FileStamp before = std::exchange(stamp_, stamp.value_or(FileStamp{}));
  return before != stamp_;
}

void StoreFile::save(const UsageStore& store) {
  replace_file(path_, store.encode(), kMode, true);
  follow(path_);
}

std::string StoreFile::set_aside() {
  const std::string aside = path_ + ".bad";
  if (std::rename(path_.c_str(), aside.c_str()) != 0)
    return "the file cannot be moved: " + errno_text();
  follow(path_);
  return "the file is now " + aside;
}

}  // namespace iogate
