#include "plugin/spank/places.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "common/util/text.hpp"
#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

/// These bound the work and the memory of one sample, whatever the job does.
constexpr std::size_t kMaxTableBytes = std::size_t{512} << 10;
constexpr std::size_t kMaxMappingBytes = std::size_t{1} << 20;

}  // namespace

void PlaceFinder::begin(const traffic::StorageMap& map) {
  map_ = &map;
  tables_.clear();
  table_bytes_left_ = kMaxTableBytes;
  mapping_bytes_left_ = kMaxMappingBytes;
  // An open "mountinfo" keeps a container's mounts alive.
  std::erase_if(namespaces_, [this](const auto& entry) {
    return !entry.second.used_in_this_sample && entry.first != own_namespace_;
  });
  for (auto& [name, space] : namespaces_) space.used_in_this_sample = false;
}

const traffic::MountTable& PlaceFinder::table_of(pid_t pid) {
  const traffic::MountTable*& table = tables_[pid];
  if (table != nullptr) return *table;
  std::string name = read_proc_link(pid, "ns/mnt");
  if (pid == getpid()) own_namespace_ = name;
  // It has just ended, or is in one namespace too many.
  const auto known = namespaces_.find(name);
  const bool is_counted = known != namespaces_.end() && known->second.used_in_this_sample;
  if (pid != getpid() && (name.empty() || (table_bytes_left_ == 0 && !is_counted)))
    return *(table = &table_of(getpid()));
  Namespace& space = namespaces_[name];
  table = &space.table;
  if (std::exchange(space.used_in_this_sample, true)) return *table;
  pollfd change{space.file.get(), POLLPRI, 0};
  if (space.file.get() < 0 || poll(&change, 1, 0) > 0) {
    // The file shows what lies below its process's root, and a job's may be a chroot.
    const pid_t reader = name == read_proc_link(getpid(), "ns/mnt") ? getpid() : pid;
    space.file.reset(open(fmt::format("/proc/{}/mountinfo", reader).c_str(), O_RDONLY | O_CLOEXEC));
    const std::string text = read_rest(space.file.get());
    space.table = traffic::MountTable(text);
    space.bytes = reader == getpid() ? 0 : text.size();
  }
  table_bytes_left_ -= std::min(space.bytes, table_bytes_left_);
  return *table;
}

Place PlaceFinder::of_path(pid_t pid, std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  const traffic::Mount* mount = table_of(pid).find(path);
  if (mount == nullptr) return {};
  std::vector<std::string> names = table_of(getpid()).names_of(path, *mount);
  // The job has mounted it for itself, as an automounter in its namespace does.
  if (names.empty()) names.emplace_back(path);
  return {map_->of_file(names, *mount), std::string(mount->driver()), mount->counts_fetches()};
}

std::optional<Place> PlaceFinder::of_mappings(pid_t pid) {
  if (mapping_bytes_left_ == 0) return latest_mapping_;
  const std::string maps = read_proc(pid, "maps");
  mapping_bytes_left_ -= std::min(maps.size(), mapping_bytes_left_);
  std::map<std::string_view, unsigned long long> by_path;
  for (const std::string_view line : split(maps, '\n')) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    char* dash = nullptr;
    const unsigned long long first = std::strtoull(line.data(), &dash, 16);
    by_path[line.substr(slash)] += std::strtoull(dash + 1, nullptr, 16) - first;
  }
  // Data comes in few large files, and programs in many small ones.
  std::erase_if(by_path, [](const auto& entry) { return entry.first.starts_with("/dev/"); });
  const auto largest =
      std::max_element(by_path.begin(), by_path.end(),
                       [](const auto& a, const auto& b) { return a.second < b.second; });
  if (largest == by_path.end()) return std::nullopt;
  return latest_mapping_ = of_path(pid, largest->first);
}

std::optional<Place> PlaceFinder::of_driver(pid_t pid, std::string_view driver) {
  std::optional<Place> only;
  for (const traffic::Mount& mount : table_of(pid).mounts()) {
    if (mount.driver() != driver) continue;
    const Place place = of_path(pid, mount.point);
    if (only && *only != place) return std::nullopt;
    only = place;
  }
  return only;
}

}  // namespace iogate::node
