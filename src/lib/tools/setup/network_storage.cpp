// Chooses the SEs and their names from the mount table alone, so a server that hangs does no harm.

#include "tools/setup/network_storage.hpp"

#include <algorithm>

#include "common/service/storage_map.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::setup {
namespace {

using traffic::is_under;
using traffic::Mount;
using traffic::MountTable;

constexpr std::size_t kShownPath = 400;

struct FileSystem {
  std::string device;
  /// The numeric address of an NFS or SMB server, or empty.
  std::string server;
  std::vector<std::string> folders;
};

/// An automounter's folder stands for the mounts that come and go in it, such as users' homes.
std::string lasting_folder(const MountTable& table, const Mount& mount) {
  for (const Mount& other : table.mounts()) {
    if (other.type == "autofs" && is_under(mount.point, other.point) &&
        table.find(other.point) == &other)
      return other.point;
  }
  return mount.point;
}

/// Why Mount cannot name the folder. Empty if it can.
std::string folder_problem(const std::string& folder) {
  if (folder == "/") return "it holds the node's own files too";
  if (folder.find_first_of(",*?\\") != folder.npos || folder.ends_with(' ') ||
      folder != printable(folder, folder.size()))
    return "Mount cannot spell its name; give an SE a symbolic link to it";
  return "";
}

/// A file system that is mounted in several places is still one SE.
std::vector<FileSystem> network_file_systems(const MountTable& table,
                                             std::vector<std::string>& notes) {
  std::vector<FileSystem> found;
  std::vector<std::string> seen;
  for (const Mount& mount : table.mounts()) {
    if (!mount.may_be_remote() || table.find(mount.point) != &mount) continue;
    const std::string folder = lasting_folder(table, mount);
    if (std::ranges::find(seen, folder) != seen.end()) continue;
    seen.push_back(folder);
    if (const std::string problem = folder_problem(folder); !problem.empty()) {
      notes.push_back(fmt::format("The network mount {} is left out, because {}.",
                                  printable(folder, kShownPath), problem));
    } else if (const auto same = std::ranges::find(found, mount.device, &FileSystem::device);
               same != found.end()) {
      same->folders.push_back(folder);
    } else {
      found.push_back({mount.device, mount.server, {folder}});
    }
  }
  return found;
}

/// Whether an SE has the file system's traffic, or that of a folder in it.
bool is_described(const FileSystem& system, const Config& config, const MountTable& table) {
  constexpr int kNfsPort = 2049;
  std::vector<service::NodeSettings::Storage> storage;
  for (const ResourceConfig& resource : config.resources) {
    storage.push_back({resource.name, resource.traffic});
    for (const std::string& path : resource.traffic.mounts) {
      const Mount* holder = table.find(path);
      if (holder != nullptr && holder->device == system.device) return true;
    }
  }
  const traffic::StorageMap map(storage);
  const std::optional<traffic::IpAddress> server = traffic::parse_ip(system.server);
  return !map.of_file(system.folders).storage.empty() ||
         (server && !map.of_peer({*server, kNfsPort}).storage.empty());
}

std::string plain_name(std::string_view text) {
  // Of a name's 64 bytes, some are left for a number.
  constexpr std::size_t kLongest = 56;
  std::string name = lower(text.substr(0, kLongest));
  std::ranges::replace_if(
      name, [](char c) { return kNameAlphabet.find(c) == kNameAlphabet.npos; }, '-');
  return name;
}

/// The folder's own name, or else its whole path, or else that with a number.
std::string unused_name(const std::string& folder, const Config& config) {
  std::string name = plain_name(split(folder, '/').back());
  const std::string whole = plain_name(folder.substr(1));
  if (config.find_resource(name)) name = whole;
  for (int number = 2; config.find_resource(name); ++number)
    name = fmt::format("{}-{}", whole, number);
  return name;
}

/// An automounter that has mounted nothing does not show what it would mount.
void note_idle_automounts(const MountTable& table, const Config& config,
                          std::vector<std::string>& notes) {
  for (const Mount& mount : table.mounts()) {
    if (mount.type != "autofs" || is_under(mount.point, "/proc")) continue;
    const auto is_inside = [&](const Mount& other) {
      return other.type != "autofs" && is_under(other.point, mount.point);
    };
    if (std::ranges::any_of(table.mounts(), is_inside) ||
        is_described({mount.device, "", {mount.point}}, config, table))
      continue;
    notes.push_back(fmt::format(
        "{} is mounted on demand, and is not mounted now. If jobs use it, open a file in it and "
        "run setup again.",
        printable(mount.point, kShownPath)));
  }
}

}  // namespace

std::vector<std::string> add_network_storage(ConfigEditor& editor, const MountTable& table) {
  const Config site = editor.config();
  const ResourceConfig* fallback =
      site.default_storage ? &site.resources[*site.default_storage] : nullptr;
  if (fallback != nullptr && fallback->traffic.empty()) {
    return {
        fmt::format("No SE is added, because {} has neither Mount nor Hosts, and so gets the "
                    "traffic of every network mount.",
                    fallback->name)};
  }
  std::vector<std::string> notes;
  for (const FileSystem& system : network_file_systems(table, notes)) {
    if (is_described(system, site, table)) continue;
    const std::string mount = pair_text("Mount", join(system.folders, ","));
    if (editor.has_in_comment(mount)) {
      notes.push_back(
          fmt::format("{} is left out, because iogate.conf has it in a comment.", mount));
      continue;
    }
    // An only SE is the default without saying so, and must stay that.
    if (fallback != nullptr) editor.add_to_storage(fallback->name, "Default", "yes");
    editor.add_line(fmt::format("StorageName={} {}",
                                unused_name(system.folders.front(), editor.config()), mount));
  }
  const Config result = editor.config();
  note_idle_automounts(table, result, notes);
  if (std::ranges::none_of(result.resources, &ResourceConfig::is_storage)) {
    notes.emplace_back(
        "Nothing is protected yet: setup found no network mount on this host. Add a line to "
        "iogate.conf for each file system that jobs use, with the path that the nodes see:\n"
        "    StorageName=scratch Mount=/scratch\n"
        "\"findmnt\" on a node lists them. For XRootD or HTTP, write Hosts=fs1:1094 in place of "
        "Mount.");
  }
  return notes;
}

}  // namespace iogate::setup
