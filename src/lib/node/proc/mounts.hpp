#pragma once

// A process's mounts, and what their types say about where their data lies.

#include <string>
#include <string_view>
#include <vector>

namespace iogate::traffic {

/// One line of /proc/PID/mountinfo.
struct Mount {
  /// As "mnt_id" in a descriptor's "fdinfo".
  int id = 0;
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
  /// The same, or it is a FUSE file system of an unknown kind, most of which are.
  bool may_be_remote() const;
  /// Whether it is known to be on this node's disks or in its memory, and so does not hang.
  bool is_local() const;
  /// Whether the kernel counts a process's reads from it as fetched, apart from cached ones.
  bool counts_fetches() const;
};

/// The part of `path` below `folder`, empty or beginning with a slash.
std::string_view below(std::string_view path, std::string_view folder);
/// The reverse of below().
std::string joined(std::string_view folder, std::string_view rest);

class MountTable {
 public:
  /// Damaged lines are skipped. The text shows what lies below its process's `root`.
  explicit MountTable(std::string_view mountinfo = {}, std::string_view root = "/");

  const std::vector<Mount>& mounts() const { return mounts_; }
  /// The mount that holds a path, or null.
  const Mount* find(std::string_view path) const;
  const Mount* with_id(int id) const;
  /// Every name that this table has for `path`, which lies in `mount` of any table. They differ
  /// from it under bind mounts, as in a container.
  std::vector<std::string> names_of(std::string_view path, const Mount& mount) const;

 private:
  std::vector<Mount> mounts_;
};

}  // namespace iogate::traffic
