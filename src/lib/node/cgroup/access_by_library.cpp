#include <libcgroup.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "common/util/text.hpp"
#include "node/cgroup/access.hpp"

namespace iogate::cgroups {
namespace {

/// Calls `change` with libcgroup's description of the group. It returns 0 for success.
template <typename Change>
bool with_description(const Group& group, Change change) {
  cgroup* whole = cgroup_new_cgroup(group.path.c_str());
  if (whole == nullptr) return false;
  cgroup_controller* part = cgroup_add_controller(whole, group.controller.c_str());
  const bool done = part != nullptr && change(whole, part) == 0;
  cgroup_free(&whole);
  return done;
}

}  // namespace

std::vector<std::string> mounted_controllers() {
  std::vector<std::string> names;
  // By default libcgroup prints to stdout, which may be a job's.
  cgroup_set_logger([](void*, int, const char*, va_list) {}, CGROUP_LOG_ERROR, nullptr);
  if (cgroup_init() != 0) return names;
  void* handle = nullptr;
  cgroup_mount_point mount{};
  int end = cgroup_get_controller_begin(&handle, &mount);
  for (; end == 0; end = cgroup_get_controller_next(&handle, &mount))
    names.emplace_back(mount.name);
  cgroup_get_controller_end(&handle);
  return names;
}

std::optional<std::string> Group::folder() const {
  char* mount = nullptr;
  if (cgroup_get_subsys_mount_point(controller.c_str(), &mount) != 0) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> owned(mount, std::free);
  return std::string(mount) + '/' + path;
}

std::optional<std::string> Group::read(const std::string& file) const {
  void* handle = nullptr;
  std::array<char, 512> line{};
  std::optional<std::string> text;
  int end = cgroup_read_value_begin(controller.c_str(), path.c_str(), std::string(file).data(),
                                    &handle, line.data(), line.size());
  for (; end == 0; end = cgroup_read_value_next(&handle, line.data(), line.size())) {
    text = std::move(text).value_or("").append(trim(line.data())) + '\n';
  }
  if (handle != nullptr) cgroup_read_value_end(&handle);
  return text;
}

bool Group::write(const std::string& file, const std::string& value) const {
  return with_description(*this, [&](cgroup* whole, cgroup_controller* part) {
    const int failure = cgroup_add_value_string(part, file.c_str(), value.c_str());
    return failure != 0 ? failure : cgroup_modify_cgroup(whole);
  });
}

bool Group::create() const {
  return with_description(*this,
                          [](cgroup* whole, auto*) { return cgroup_create_cgroup(whole, 1); });
}

bool Group::attach(pid_t task) const {
  return with_description(
      *this, [task](cgroup* whole, auto*) { return cgroup_attach_task_pid(whole, task); });
}

bool Group::remove() const {
  return with_description(*this,
                          [](cgroup* whole, auto*) { return cgroup_delete_cgroup(whole, 1); });
}

}  // namespace iogate::cgroups
