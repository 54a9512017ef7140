#include "common/util/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "common/util/error.hpp"

namespace iogate {

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, content.data(), content.size()));
    if (count < 0) return false;
    content.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void Descriptor::reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 && errno != ENOENT) return std::nullopt;
  return FileStamp{file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                   S_ISREG(file.st_mode)};
}

std::string errno_text() { return std::generic_category().message(errno); }

std::string read_at(const Descriptor& file, off_t offset, std::size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), most, offset), 0));
  return bytes;
}

std::string read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw Error("cannot read {}: {}", path, errno_text());
  std::string content;
  struct stat status {};
  if (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
      static_cast<std::size_t>(status.st_size) > limit)
    throw Error("{} is larger than the limit of {} bytes", path, limit);
  std::array<char, 16384> block{};
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    if (count < 0) throw Error("cannot read {}: {}", path, errno_text());
    content.append(block.data(), static_cast<std::size_t>(count));
    if (content.size() > limit) throw Error("{} is larger than the limit of {} bytes", path, limit);
  }
  return content;
}

void replace_file(const std::string& path, std::string_view content, mode_t mode, bool durable) {
  const auto set_mode = [mode](int fd, const std::string& /*temporary*/) {
    return fchmod(fd, mode) == 0;
  };
  replace_file(path, content, set_mode, durable);
}

void replace_file(const std::string& path, std::string_view content,
                  const std::function<bool(int, const std::string&)>& set_access, bool durable) {
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.get() < 0) throw Error("cannot write {}: {}", path, errno_text());
  if (set_access(file.get(), temporary) && write_all(file.get(), content) &&
      (!durable || fsync(file.get()) == 0) && rename(temporary.c_str(), path.c_str()) == 0) {
    return;
  }
  const std::string cause = errno_text();
  unlink(temporary.c_str());
  throw Error("cannot write {}: {}", path, cause);
}

}  // namespace iogate
