#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace iogate::traffic {

/// One line of /proc/PID/mountinfo.
struct Mount {
  /// MAJOR:MINOR, which names a file system in every mount namespace.
  std::string device;
  /// The folder of that file system which appears at `point`.
  std::string root;
  std::string point;
  std::string type;
  std::string source;
  /// The numeric address of an NFS or SMB server, or empty.
  std::string server;

  /// Whether its data lies on other hosts. CVMFS is left out: it serves software from a cache.
  bool is_remote() const;
  /// Whether the kernel counts a process's reads from it as fetched, apart from cached ones.
  bool counts_fetches() const;
  /// Its type without version or subtype, as driver_in() gives it.
  std::string_view driver() const;
};

/// The network or FUSE driver that a kernel stack or a wait channel runs through, or nothing.
std::string_view driver_in(std::string_view stack);

/// Whether `path` is `folder` or lies below it.
bool is_under(std::string_view path, std::string_view folder);

class MountTable {
 public:
  /// Damaged lines are skipped.
  explicit MountTable(std::string_view mountinfo = {});

  const std::vector<Mount>& mounts() const { return mounts_; }
  /// The mount that holds a path, or null.
  const Mount* find(std::string_view path) const;
  /// Every name that this table has for `path`, which lies in `mount` of any table. They differ
  /// from it under bind mounts, as in a container.
  std::vector<std::string> names_of(std::string_view path, const Mount& mount) const;

 private:
  std::vector<Mount> mounts_;
};

}  // namespace iogate::traffic
