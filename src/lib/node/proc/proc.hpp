#pragma once

// Reading /proc. Nothing here follows a link out of it, since a job's storage may hang.

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/util/file.hpp"

namespace iogate::node {

/// It bounds the work for one process.
inline constexpr std::size_t kMaxEntries = 1024;

/// The first 4 KiB of a file under /proc/PID; empty if its process has gone.
std::string read_proc(pid_t pid, std::string_view file);
/// The same for a list, such as "maps", up to a limit.
std::string read_long_proc(pid_t pid, std::string_view file);
/// The rest of an open file of /proc, up to a limit.
std::string read_rest(int fd);
/// The target of a symbolic link, or nothing. Its folder must not lie on storage that can hang.
std::string read_link(const std::string& path);
/// The target of a link under /proc/PID, or nothing.
std::string read_proc_link(pid_t pid, std::string_view link);
/// The first numbers in the folder "task" or "fd".
std::vector<int> list_proc(pid_t pid, std::string_view folder, std::size_t most = kMaxEntries);

/// Keeps some files of /proc open from sample to sample, which halves the cost of reading them.
class ProcFiles {
 public:
  /// As read_proc(), for a file of a thread or, with 0, of its process. `name` must be a literal.
  std::string read(pid_t pid, pid_t thread, std::string_view name);
  /// Closes those that have not been read lately.
  void end_sample();

 private:
  struct File {
    Descriptor descriptor;
    int idle_samples = 0;
  };

  std::map<std::tuple<pid_t, pid_t, std::string_view>, File> files_;
};

/// The number after the first `key` in the text, and any blanks.
std::optional<double> number_after(std::string_view text, std::string_view key);

}  // namespace iogate::node
