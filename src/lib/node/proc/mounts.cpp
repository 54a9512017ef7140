#include "node/proc/mounts.hpp"

#include <algorithm>
#include <array>

#include "common/service/storage_map.hpp"
#include "common/util/text.hpp"

namespace iogate::traffic {
namespace {

constexpr std::array<std::string_view, 18> kRemoteTypes{
    "nfs",        "nfs4",           "lustre",         "gpfs",      "beegfs",
    "ceph",       "cifs",           "smb3",           "panfs",     "wekafs",
    "afs",        "fuse.ceph-fuse", "fuse.glusterfs", "fuse.daos", "fuse.s3fs",
    "fuse.sshfs", "fuse.rclone",    "fuse.xrootdfs"};

constexpr std::array<std::string_view, 14> kLocalTypes{
    "ext2",  "ext3",  "ext4",   "xfs",      "btrfs",    "f2fs",    "zfs",
    "tmpfs", "ramfs", "rootfs", "devtmpfs", "squashfs", "overlay", "erofs"};

/// Parts of the types or sources of FUSE file systems that show images, caches or local files.
constexpr std::array<std::string_view, 14> kNearbyFuseNames{
    "cvmfs",  "squash",   "overlay", "lxcfs", "gvfs",    "portal",   "snapfuse",
    "bindfs", "mergerfs", "cryptfs", "encfs", "fuse2fs", "AppImage", "vmware"};

/// SMB's client counts what it fetches only in some kernels, and not in Linux 6.1.
constexpr std::array<std::string_view, 4> kRemoteTypesThatCount{"nfs", "nfs4", "lustre", "beegfs"};

bool is_among(std::string_view type, const auto& types) {
  return std::ranges::find(types, type) != types.end();
}

/// The kernel writes a space as \040, and likewise a tab, a newline and a backslash.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 3 >= text.size()) {
      plain += text[i];
      continue;
    }
    plain += static_cast<char>((text[i + 1] & 7) << 6 | (text[i + 2] & 7) << 3 | (text[i + 3] & 7));
    i += 3;
  }
  return plain;
}

}  // namespace

std::string_view below(std::string_view path, std::string_view folder) {
  if (folder != "/") return path.substr(std::min(folder.size(), path.size()));
  return path == "/" ? "" : path;
}

std::string joined(std::string_view folder, std::string_view rest) {
  return folder == "/" && !rest.empty() ? std::string(rest) : std::string(folder).append(rest);
}

bool Mount::is_remote() const {
  // These clients of EOS and XRootD give no subtype.
  if (type == "fuse") return source.starts_with("eos") || source == "xrootdfs";
  return is_among(type, kRemoteTypes);
}

bool Mount::may_be_remote() const {
  if (is_remote()) return true;
  if ((type != "fuse" && !type.starts_with("fuse.")) || point.starts_with("/cvmfs/")) return false;
  const std::string kind = type + ' ' + source;
  return std::ranges::none_of(kNearbyFuseNames,
                              [&](std::string_view name) { return kind.find(name) != kind.npos; });
}

bool Mount::is_local() const { return is_among(type, kLocalTypes); }

// ZFS has a cache of its own, and counts what it fetches only in some releases.
bool Mount::counts_fetches() const {
  return (is_local() && type != "zfs") || is_among(type, kRemoteTypesThatCount);
}

MountTable::MountTable(std::string_view mountinfo, std::string_view root) {
  enum Field : std::size_t { kId = 0, kDevice = 2, kRoot, kPoint, kOptional = 6 };
  constexpr std::string_view kServer = "addr=";
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() <= kOptional) continue;
    const auto dash = std::find(fields.begin() + kOptional, fields.end(), "-");
    if (fields.end() - dash < 4) continue;
    Mount mount{.id = static_cast<int>(parse_number(fields[kId]).value_or(0)),
                .device = std::string(fields[kDevice]),
                .root = unescaped(fields[kRoot]),
                .point = joined(root, below(unescaped(fields[kPoint]), "/")),
                .type = std::string(dash[1]),
                .source = unescaped(dash[2]),
                .server = {}};
    for (const std::string_view option : split(dash[3], ',')) {
      if (option.starts_with(kServer)) mount.server = option.substr(kServer.size());
    }
    mounts_.push_back(std::move(mount));
  }
}

const Mount* MountTable::find(std::string_view path) const {
  const Mount* best = nullptr;
  for (const Mount& mount : mounts_) {
    // Of two on one point the later is on top, as NFS is on its automounter's.
    if (best != nullptr && mount.point.size() < best->point.size()) continue;
    if (is_under(path, mount.point)) best = &mount;
  }
  return best;
}

const Mount* MountTable::with_id(int id) const {
  const auto found = std::ranges::find(mounts_, id, &Mount::id);
  return found == mounts_.end() ? nullptr : &*found;
}

std::vector<std::string> MountTable::names_of(std::string_view path, const Mount& mount) const {
  const std::string inside = joined(mount.root, below(path, mount.point));
  std::vector<std::string> names;
  for (const Mount& own : mounts_) {
    if (own.device != mount.device || !is_under(inside, own.root)) continue;
    names.push_back(joined(own.point, below(inside, own.root)));
  }
  return names;
}

}  // namespace iogate::traffic
