#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>

#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "node/cgroup/access.hpp"

namespace iogate::cgroups {
namespace {

struct Hierarchy {
  std::string folder;
  bool is_v2 = false;
};

std::string content_of(const std::string& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// By controller. A v2 hierarchy is also known as "cgroup2", since it may have none.
std::map<std::string, Hierarchy> find_hierarchies() {
  std::map<std::string, Hierarchy> found;
  const std::string mounts = content_of("/proc/self/mounts");
  for (const std::string_view line : split(mounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 4 || !fields[2].starts_with("cgroup")) continue;
    const Hierarchy hierarchy{std::string(fields[1]), fields[2] == "cgroup2"};
    // A mount that another one covers is still listed.
    if (access((hierarchy.folder + "/cgroup.procs").c_str(), F_OK) != 0) continue;
    const std::string names =
        hierarchy.is_v2 ? "cgroup2 " + content_of(hierarchy.folder + "/cgroup.controllers")
                        : std::string(fields[3]);
    const std::string known = content_of("/proc/cgroups");
    for (const std::string_view name : split(trim(names), hierarchy.is_v2 ? ' ' : ',')) {
      // Under v1 the controllers stand among the mount's other options.
      if (hierarchy.is_v2 || known.find('\n' + std::string(name) + '\t') != std::string::npos)
        found.try_emplace(std::string(name), hierarchy);
    }
  }
  return found;
}

const std::map<std::string, Hierarchy>& hierarchies() {
  // Never destroyed, because a thread may still read while the process exits.
  static const auto* const all = new auto(find_hierarchies());
  return *all;
}

}  // namespace

std::vector<std::string> mounted_controllers() {
  std::vector<std::string> names;
  for (const auto& [name, hierarchy] : hierarchies()) names.push_back(name);
  return names;
}

std::optional<std::string> Group::folder() const {
  const auto found = hierarchies().find(controller);
  if (found == hierarchies().end()) return std::nullopt;
  return found->second.folder + '/' + path;
}

std::optional<std::string> Group::read(const std::string& file) const {
  const std::optional<std::string> own = folder();
  std::string text = own ? content_of(*own + '/' + file) : "";
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

bool Group::write(const std::string& file, const std::string& value) const {
  const std::optional<std::string> own = folder();
  if (!own) return false;
  const Descriptor target(open((*own + '/' + file).c_str(), O_WRONLY | O_CLOEXEC));
  return target.get() >= 0 && write_all(target.get(), value);
}

bool Group::create() const {
  const std::optional<std::string> own = folder();
  if (!own || (mkdir(own->c_str(), 0755) != 0 && errno != EEXIST)) return false;
  if (!hierarchies().at(controller).is_v2) return true;
  // A group has a controller only if each of its ancestors hands it down.
  for (std::size_t end = 0; end != std::string::npos; end = path.find('/', end + 1)) {
    if (!Group{controller, path.substr(0, end)}.write("cgroup.subtree_control", '+' + controller))
      return false;
  }
  return true;
}

bool Group::attach(pid_t task) const { return write("cgroup.procs", std::to_string(task)); }

bool Group::remove() const {
  const std::string members = read("cgroup.procs").value_or("");
  const Group parent{controller, path.substr(0, path.rfind('/'))};
  for (const std::string_view pid : split(trim(members), '\n'))
    parent.write("cgroup.procs", std::string(pid));
  const std::optional<std::string> own = folder();
  return own && rmdir(own->c_str()) == 0;
}

}  // namespace iogate::cgroups
