#include "node/proc/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdint>

#include "common/util/file.hpp"

namespace iogate::node {
namespace {

/// This bounds the work of one sample, whatever the job does.
constexpr std::size_t kMaxProcBytes = std::size_t{1} << 20;

std::string path_of(pid_t pid, std::string_view name) {
  return fmt::format("/proc/{}/{}", pid, name);
}

}  // namespace

// Not read_file(): processes vanish all the time, and an exception costs more than a whole sample.
std::string read_proc(pid_t pid, std::string_view file) {
  const Descriptor opened(open(path_of(pid, file).c_str(), O_RDONLY | O_CLOEXEC));
  return opened.get() < 0 ? std::string() : read_rest(opened.get());
}

std::string read_rest(int fd) {
  std::string text;
  std::array<char, 4096> block;
  while (text.size() < kMaxProcBytes) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count <= 0) break;
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return text;
}

std::string read_proc_link(pid_t pid, std::string_view link) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path_of(pid, link).c_str(), target.data(), target.size());
  return size < 0 ? std::string() : std::string(target.data(), static_cast<std::size_t>(size));
}

// Not readdir(): it asks for a thousand entries at once, and the kernel makes an inode for each.
std::vector<int> list_proc(pid_t pid, std::string_view folder, std::size_t most) {
  constexpr std::size_t kEntryBytes = 32;
  const Descriptor listing(open(path_of(pid, folder).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::vector<int> numbers;
  alignas(dirent64) std::array<char, 4096> block;
  while (numbers.size() < most) {
    const std::size_t wanted = std::min(block.size(), (most - numbers.size() + 2) * kEntryBytes);
    const ssize_t size = getdents64(listing.get(), block.data(), wanted);
    if (size <= 0) break;
    for (const char* at = block.data(); at < block.data() + size && numbers.size() < most;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      if (const auto number = number_after(entry->d_name, ""))
        numbers.push_back(static_cast<int>(*number));
      at += entry->d_reclen;
    }
  }
  return numbers;
}

std::optional<double> number_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  std::uint64_t number = 0;
  const auto result =
      std::from_chars(text.data() + at + key.size(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(static_cast<double>(number)) : std::nullopt;
}

}  // namespace iogate::node
