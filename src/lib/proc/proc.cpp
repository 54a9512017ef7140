#include "proc/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdint>
#include <memory>

#include "util/file.hpp"

namespace iogate::node {
namespace {

/// These bound the work of one sample, whatever the job does.
constexpr std::size_t kMaxProcBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxEntries = 1024;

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

std::vector<int> list_proc(pid_t pid, std::string_view folder) {
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(path_of(pid, folder).c_str()), close);
  std::vector<int> numbers;
  while (listing && numbers.size() < kMaxEntries) {
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    if (const auto number = number_after(entry->d_name, "")) {
      numbers.push_back(static_cast<int>(*number));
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
