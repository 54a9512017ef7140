#include "node/traffic/places.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <utility>

#include "common/util/text.hpp"
#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

using traffic::Mount;
using traffic::MountTable;

/// These bound the work and the memory of one sample, whatever the job does.
constexpr std::size_t kMaxTableBytes = std::size_t{512} << 10;
constexpr std::size_t kMaxMappingBytes = std::size_t{1} << 20;
constexpr int kMaxLinkTries = 24;
constexpr int kNfsPort = 2049;
constexpr int kSmbPort = 445;

std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, std::max<std::size_t>(path.rfind('/'), 1)));
}

/// Where a path below a process's root leads, if the kernel can tell without asking any storage.
std::string cached_target(pid_t pid, std::string_view path) {
  const Descriptor root(open(fmt::format("/proc/{}/root", pid).c_str(), O_PATH | O_CLOEXEC));
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_CACHED | RESOLVE_IN_ROOT};
  const Descriptor file(static_cast<int>(
      syscall(SYS_openat2, root.get(), std::string(path).c_str(), &how, sizeof how)));
  return file.get() < 0 ? "" : read_proc_link(getpid(), fmt::format("fd/{}", file.get()));
}

}  // namespace

Place Place::settled(const traffic::StorageMap* map) const {
  if (owner || map == nullptr) return *this;
  traffic::Owner found = map->of_file(names);
  if (found.storage.empty() && is_remote) found = map->of_peer(server);
  return {.owner = found.presumed && !is_like_storage ? traffic::Owner() : found,
          .device = device,
          .is_remote = is_remote,
          .is_local = is_local,
          .counts_fetches = counts_fetches};
}

void PlaceFinder::begin(const traffic::StorageMap* map) {
  map_ = map;
  tables_.clear();
  table_bytes_left_ = kMaxTableBytes;
  mapping_bytes_left_ = kMaxMappingBytes;
  // An open "mountinfo" keeps a container's mounts alive.
  std::erase_if(namespaces_, [this](const auto& entry) {
    return !entry.second.used_in_this_sample && entry.first != own_namespace_;
  });
  for (auto& [name, space] : namespaces_) space.used_in_this_sample = false;
}

const MountTable& PlaceFinder::table_of(pid_t pid) {
  const MountTable*& table = tables_[pid];
  if (table != nullptr) return *table;
  if (own_namespace_.empty()) own_namespace_ = read_proc_link(self_, "ns/mnt");
  std::string name = own_namespace_;
  std::string root = "/";
  if (pid != self_) {
    name = read_proc_link(pid, "ns/mnt");
    if (name.empty() || name == own_namespace_) return *(table = &own_table());
    root = read_proc_link(pid, "root");
    name += root;
    const auto known = namespaces_.find(name);
    const bool is_counted = known != namespaces_.end() && known->second.used_in_this_sample;
    if (root.empty() || (table_bytes_left_ == 0 && !is_counted)) return *(table = &own_table());
  }
  Namespace& space = namespaces_[name];
  table = &space.table;
  if (std::exchange(space.used_in_this_sample, true)) return *table;
  pollfd change{space.file.get(), POLLPRI, 0};
  if (space.file.get() < 0 || poll(&change, 1, 0) > 0) {
    space.file.reset(open(fmt::format("/proc/{}/mountinfo", pid).c_str(), O_RDONLY | O_CLOEXEC));
    const std::string text = read_rest(space.file.get());
    space.table = MountTable(text, root);
    space.bytes = pid == self_ ? 0 : text.size();
  }
  table_bytes_left_ -= std::min(space.bytes, table_bytes_left_);
  return *table;
}

std::optional<Place> PlaceFinder::of_path(pid_t pid, std::string_view path, const Mount* mount) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  if (mount == nullptr) mount = table_of(pid).find(path);
  // A process's table lacks the mount that holds its chroot.
  if (mount == nullptr) mount = own_table().find(path);
  if (mount == nullptr) return std::nullopt;
  // Until the SEs are known, the files of one folder share a place.
  const std::string name =
      map_ == nullptr && path != mount->point ? folder_of(path) : std::string(path);
  Place place{.names = own_table().names_of(name, *mount),
              .is_like_storage = true,
              .device = mount->device,
              .is_remote = mount->is_remote(),
              .is_local = mount->is_local(),
              .counts_fetches = mount->counts_fetches()};
  // The job has mounted it for itself, as an automounter in its namespace does.
  if (place.names.empty() && !place.is_local) place.names.push_back(name);
  if (const std::optional<traffic::IpAddress> server = traffic::parse_ip(mount->server))
    place.server = {*server, mount->type.starts_with("nfs") ? kNfsPort : kSmbPort};
  return place.settled(map_);
}

std::string PlaceFinder::network_mount_of(const std::string& device) {
  const std::vector<Mount>& mounts = own_table().mounts();
  const auto found = std::ranges::find(mounts, device, &Mount::device);
  return found != mounts.end() && found->may_be_remote() ? found->point : "";
}

std::optional<Place> PlaceFinder::of_descriptor(const Process& process, int fd) {
  const auto file = process.files.find(fd);
  if (file == process.files.end()) return std::nullopt;
  const Mount* mount = nullptr;
  // A container inherits files from outside, whose paths mean something else inside it.
  if (&table_of(process.pid) != &own_table()) {
    const std::string info = read_proc(process.pid, fmt::format("fdinfo/{}", fd));
    mount = own_table().with_id(static_cast<int>(number_after(info, "mnt_id:").value_or(-1)));
  }
  return of_path(process.pid, file->second.path, mount);
}

std::optional<Place> PlaceFinder::of_call(const Process& process, const Thread& thread) {
  const std::string path = read_path(thread.id, thread.sleep);
  if (path.empty() && thread.sleep.fd >= 0) return of_descriptor(process, thread.sleep.fd);
  std::string folder;
  if (path.starts_with('/')) {
    folder = read_proc_link(process.pid, "root");
  } else if (thread.sleep.fd < 0) {
    folder = read_proc_link(process.pid, "cwd");
  } else if (process.files.contains(thread.sleep.fd)) {
    folder = process.files.at(thread.sleep.fd).path;
  }
  if (folder.empty()) return std::nullopt;
  return of_path(process.pid, follow(process.pid, folder, path));
}

std::optional<Place> PlaceFinder::of_only_network_mount(pid_t pid) {
  std::optional<Place> only;
  for (const Mount& mount : table_of(pid).mounts()) {
    if (!mount.is_remote()) continue;
    const std::optional<Place> place = of_path(pid, mount.point, &mount);
    if (only && only != place) return std::nullopt;
    only = place;
  }
  return only;
}

std::string PlaceFinder::real_path(const std::string& path) {
  return follow(self_, "/", path + "/.");
}

/// Walks `path` from `folder`. Links are read on local file systems. On any other, only the
/// kernel's cache is asked, and not about the last name, which the call may not follow.
std::string PlaceFinder::follow(pid_t pid, std::string folder, const std::string& path) {
  const MountTable& table = table_of(pid);
  const std::string root = read_proc_link(pid, "root");
  const auto is_all_local = [&](const std::string& end) {
    const auto blocks = [&](const Mount& mount) {
      return !mount.is_local() && traffic::is_under(end, mount.point);
    };
    return table.find(end) != nullptr && std::ranges::none_of(table.mounts(), blocks);
  };
  std::deque<std::string> names;
  const auto push = [&](std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '/');
    names.insert(names.begin(), parts.begin(), parts.end());
  };
  push(path);
  bool is_cached = true;
  for (int tries = 0; !names.empty();) {
    const std::string name = std::move(names.front());
    names.pop_front();
    if (name == ".." && folder != root) folder = folder_of(folder);
    if (name.empty() || name == "." || name == "..") continue;
    std::string next = traffic::joined(folder, '/' + name);
    const bool may_try = ++tries <= kMaxLinkTries && traffic::is_under(next, root);
    if (may_try && is_all_local(next)) {
      const std::string target =
          read_link(fmt::format("/proc/{}/root{}", pid, traffic::below(next, root)));
      push(target);
      if (!target.empty()) next = target.starts_with('/') ? root : folder;
      is_cached = true;
    } else if (may_try && is_cached && !names.empty()) {
      const std::string target = cached_target(pid, traffic::below(next, root));
      is_cached = !target.empty();
      if (is_cached) next = target;
    }
    folder = std::move(next);
  }
  return folder;
}

const std::map<Place, double>& PlaceFinder::of_mappings(pid_t pid) {
  if (mapping_bytes_left_ == 0) return latest_mappings_;
  const std::string maps = read_long_proc(pid, "maps");
  mapping_bytes_left_ -= std::min(maps.size(), mapping_bytes_left_);
  std::map<std::string_view, double> by_path;
  for (const std::string_view line : split(maps, '\n')) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    char* dash = nullptr;
    const unsigned long long first = std::strtoull(line.data(), &dash, 16);
    by_path[line.substr(slash)] +=
        static_cast<double>(std::strtoull(dash + 1, nullptr, 16) - first);
  }
  latest_mappings_.clear();
  for (const auto& [path, bytes] : by_path) {
    if (path.starts_with("/dev/") || path.starts_with("/memfd:") || path.starts_with("/SYSV"))
      continue;
    if (const std::optional<Place> place = of_path(pid, path)) latest_mappings_[*place] += bytes;
  }
  return latest_mappings_;
}

}  // namespace iogate::node
