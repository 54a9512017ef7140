#include "node/traffic/mounts.hpp"

#include <algorithm>
#include <array>

#include "common/util/text.hpp"

namespace iogate::traffic {
namespace {

constexpr std::array<std::string_view, 18> kRemoteTypes{
    "nfs",        "nfs4",           "lustre",         "gpfs",      "beegfs",
    "ceph",       "cifs",           "smb3",           "panfs",     "wekafs",
    "afs",        "fuse.ceph-fuse", "fuse.glusterfs", "fuse.daos", "fuse.s3fs",
    "fuse.sshfs", "fuse.rclone",    "fuse.xrootdfs"};

/// Parts of the names of kernel functions and modules, and the driver that each gives away.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kMarks{
    {{"nfs_", "nfs"},
     {"nfs4_", "nfs"},
     {"rpc_wait_bit", "nfs"},
     {"[lustre]", "lustre"},
     {"ptlrpc", "lustre"},
     {"[mmfs", "gpfs"},
     {"cxiWait", "gpfs"},
     {"[beegfs]", "beegfs"},
     {"ceph_", "ceph"},
     {"[cifs]", "cifs"},
     {"fuse_", "fuse"},
     {"request_wait_answer", "fuse"}}};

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

/// The part of `path` below `folder`, empty or beginning with a slash.
std::string_view below(std::string_view path, std::string_view folder) {
  if (folder != "/") return path.substr(std::min(folder.size(), path.size()));
  return path == "/" ? "" : path;
}

std::string joined(std::string_view folder, std::string_view rest) {
  return folder == "/" && !rest.empty() ? std::string(rest) : std::string(folder).append(rest);
}

}  // namespace

bool Mount::is_remote() const {
  // These clients of EOS and XRootD give no subtype.
  if (type == "fuse") return source.starts_with("eos") || source == "xrootdfs";
  return std::find(kRemoteTypes.begin(), kRemoteTypes.end(), type) != kRemoteTypes.end();
}

bool Mount::counts_fetches() const {
  return driver() == "nfs" || (!is_remote() && driver() != "fuse");
}

std::string_view Mount::driver() const {
  if (type == "nfs4") return "nfs";
  if (type == "smb3") return "cifs";
  if (type.starts_with("fuse")) return "fuse";
  return type;
}

std::string_view driver_in(std::string_view stack) {
  for (const auto& [mark, driver] : kMarks) {
    for (std::size_t at = stack.find(mark); at != std::string_view::npos;
         at = stack.find(mark, at + 1)) {
      // A mark begins a name: kernfs_ is not NFS.
      if (at == 0 || stack[at - 1] < 'a' || stack[at - 1] > 'z') return driver;
    }
  }
  return {};
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
}

MountTable::MountTable(std::string_view mountinfo) {
  enum Field : std::size_t { kDevice = 2, kRoot, kPoint, kOptional = 6 };
  constexpr std::string_view kServer = "addr=";
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() <= kOptional) continue;
    const auto dash = std::find(fields.begin() + kOptional, fields.end(), "-");
    if (fields.end() - dash < 4) continue;
    Mount mount{std::string(fields[kDevice]), unescaped(fields[kRoot]), unescaped(fields[kPoint]),
                std::string(dash[1]),         unescaped(dash[2]),       {}};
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
