#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace iogate {

/// Owns a file descriptor. A negative one stands for none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  void reset(int fd = -1);
  /// The caller must then close it.
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

/// Tells one version of a file from the next. All zero stands for no file.
struct FileStamp {
  ino_t inode = 0;
  off_t size = 0;
  time_t seconds = 0;
  long nanoseconds = 0;
  bool is_regular = false;

  bool operator==(const FileStamp&) const = default;
};

/// Empty if the file system fails: that is no proof that the file is gone.
std::optional<FileStamp> stamp_of(const std::string& path);

/// The system's text for the current errno.
std::string errno_text();

/// Returns false, with errno set, on failure.
bool write_all(int fd, std::string_view content);

/// Shorter than `most` at the file's end, and empty on failure.
std::string read_at(const Descriptor& file, off_t offset, std::size_t most);

/// Throws Error, naming the path, if the file is unreadable or longer than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

/// Readers see the old content or the new, never a part. With `durable`, so does a reboot.
void replace_file(const std::string& path, std::string_view content, mode_t mode,
                  bool durable = false);
/// The same, where `set_access` gets the new file's descriptor and path, and returns false with
/// errno set.
void replace_file(const std::string& path, std::string_view content,
                  const std::function<bool(int, const std::string&)>& set_access,
                  bool durable = false);

}  // namespace iogate
