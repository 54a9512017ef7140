#pragma once

// Reading /proc. Nothing here follows a link out of it, since a job's storage may hang.

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace iogate::node {

/// It bounds the work for one process.
inline constexpr std::size_t kMaxEntries = 1024;

/// The text of a file under /proc/PID; empty if its process has gone.
std::string read_proc(pid_t pid, std::string_view file);
/// The rest of an open file of /proc, up to a limit.
std::string read_rest(int fd);
/// The target of a link under /proc/PID, or nothing.
std::string read_proc_link(pid_t pid, std::string_view link);
/// The first numbers in the folder "task" or "fd".
std::vector<int> list_proc(pid_t pid, std::string_view folder, std::size_t most = kMaxEntries);

/// The number after the first `key` in the text.
std::optional<double> number_after(std::string_view text, std::string_view key);

}  // namespace iogate::node
