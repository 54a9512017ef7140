#include "node/proc/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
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
/// How many files are kept open, and for how many samples in which they are not read.
constexpr std::size_t kMaxOpen = 128;
constexpr int kMostIdle = 4;

std::string path_of(pid_t pid, std::string_view name) {
  return fmt::format("/proc/{}/{}", pid, name);
}

/// Empty if it cannot be read.
std::optional<std::string> read_start(int fd) {
  std::array<char, 4096> block;
  const ssize_t count = fd < 0 ? -1 : pread(fd, block.data(), block.size(), 0);
  if (count < 0) return std::nullopt;
  return std::string(block.data(), static_cast<std::size_t>(count));
}

}  // namespace

// Not read_file(): processes vanish all the time, and an exception costs more than a whole sample.
std::string read_proc(pid_t pid, std::string_view file) {
  const Descriptor opened(open(path_of(pid, file).c_str(), O_RDONLY | O_CLOEXEC));
  return read_start(opened.get()).value_or("");
}

std::string ProcFiles::read(pid_t pid, pid_t thread, std::string_view name) {
  const auto known = files_.find({pid, thread, name});
  if (known != files_.end()) {
    known->second.idle_samples = 0;
    if (auto text = read_start(known->second.descriptor.get())) return std::move(*text);
    files_.erase(known);
  }
  const std::string file =
      thread == 0 ? std::string(name) : fmt::format("task/{}/{}", thread, name);
  if (files_.size() >= kMaxOpen) return read_proc(pid, file);
  Descriptor& opened = files_[{pid, thread, name}].descriptor;
  opened.reset(open(path_of(pid, file).c_str(), O_RDONLY | O_CLOEXEC));
  return read_start(opened.get()).value_or("");
}

void ProcFiles::end_sample() {
  for (auto& [key, file] : files_) ++file.idle_samples;
  std::erase_if(files_, [](const auto& entry) { return entry.second.idle_samples > kMostIdle; });
}

std::string read_long_proc(pid_t pid, std::string_view file) {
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

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return size < 0 ? std::string() : std::string(target.data(), static_cast<std::size_t>(size));
}

std::string read_proc_link(pid_t pid, std::string_view link) {
  return read_link(path_of(pid, link));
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
  const std::size_t digits = std::min(text.find_first_not_of(" \t", at + key.size()), text.size());
  std::uint64_t number = 0;
  const auto result = std::from_chars(text.data() + digits, text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(static_cast<double>(number)) : std::nullopt;
}

}  // namespace iogate::node
