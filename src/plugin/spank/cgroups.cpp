#include "plugin/spank/cgroups.hpp"

#include <libcgroup.h>

#include <algorithm>
#include <array>
#include <memory>

#include "proc/proc.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace iogate::node {
namespace {

constexpr double kMicrosecond = 1e-6;
constexpr double kNanosecond = 1e-9;

std::vector<std::string> mounted_controllers() {
  std::vector<std::string> names;
  // By default libcgroup prints to stdout, which may be the job's.
  cgroup_set_logger([](void*, int, const char*, va_list) {}, CGROUP_LOG_ERROR, nullptr);
  if (cgroup_init() != 0) return names;
  void* handle = nullptr;
  cgroup_mount_point mount{};
  int end = cgroup_get_controller_begin(&handle, &mount);
  for (; end == 0; end = cgroup_get_controller_next(&handle, &mount)) {
    names.emplace_back(mount.name);
  }
  cgroup_get_controller_end(&handle);
  return names;
}

/// A process's path by v1 controller. That of v2 has the empty name.
std::map<std::string, std::string> paths_of(pid_t pid) {
  std::map<std::string, std::string> paths;
  const std::string text = read_proc(pid, "cgroup");
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() < 3) continue;
    for (const std::string_view name : split(parts[1], ',')) {
      paths.emplace(name, line.substr(parts[0].size() + parts[1].size() + 2));
    }
  }
  return paths;
}

std::optional<std::string> read_lines(const std::string& controller, const std::string& group,
                                      std::string file) {
  void* handle = nullptr;
  std::array<char, 512> line{};
  std::optional<std::string> text;
  int end = cgroup_read_value_begin(controller.c_str(), group.c_str(), file.data(), &handle,
                                    line.data(), line.size());
  for (; end == 0; end = cgroup_read_value_next(&handle, line.data(), line.size())) {
    text = std::move(text).value_or("").append(trim(line.data())) + '\n';
  }
  if (handle != nullptr) cgroup_read_value_end(&handle);
  return text;
}

std::optional<double> scaled(const std::optional<std::string>& text, std::string_view key,
                             double unit) {
  const std::optional<double> value = number_after(text.value_or(""), key);
  return value ? std::optional(*value * unit) : std::nullopt;
}

/// libcgroup's description of a group, for changing it.
class Description {
 public:
  Description(const std::string& path, const char* controller)
      : group_(cgroup_new_cgroup(path.c_str())) {
    if (group_ != nullptr) controller_ = cgroup_add_controller(group_, controller);
    if (controller_ != nullptr) return;
    cgroup_free(&group_);
    throw Error("there is no {} controller for {}", controller, path);
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;
  ~Description() { cgroup_free(&group_); }

  /// Under v2 this also enables the controller for a group that is already there.
  bool create() { return cgroup_create_cgroup(group_, 1) == 0; }
  bool attach(pid_t task) { return cgroup_attach_task_pid(group_, task) == 0; }
  bool set(const char* file, const std::string& value) {
    return cgroup_add_value_string(controller_, file, value.c_str()) == 0 &&
           cgroup_modify_cgroup(group_) == 0;
  }
  void remove() { cgroup_delete_cgroup(group_, 1); }

 private:
  cgroup* group_;
  cgroup_controller* controller_ = nullptr;
};

}  // namespace

bool Freezer::is_frozen() const {
  return read_lines(controller_, group_, is_v1() ? "freezer.self_freezing" : "cgroup.freeze") ==
         "1\n";
}

void Freezer::set_frozen(bool frozen) const {
  Description group(group_, controller_.c_str());
  const bool done = is_v1() ? group.set("freezer.state", frozen ? "FROZEN" : "THAWED")
                            : group.set("cgroup.freeze", frozen ? "1" : "0");
  if (!done) throw Error("cannot {} {}", frozen ? "freeze" : "thaw", group_);
}

StepCgroups::StepCgroups(std::uint32_t job, const std::string& step)
    : job_name_(fmt::format("job_{}", job)),
      step_name_("step_" + step),
      mounted_(mounted_controllers()) {}

/// Newer releases of Slurm do not name a job's folder by its id.
std::optional<std::string> StepCgroups::step_group(const std::string& path) const {
  const std::vector<std::string_view> parts = split(path, '/');
  const auto step = std::find(parts.rbegin(), parts.rend() - 1, step_name_);
  if (step == parts.rend() - 1 || (step[1].starts_with("job_") && step[1] != job_name_)) {
    return std::nullopt;
  }
  // Under v2 slurmstepd is in the step's group too, beside "user".
  const std::string_view last = step != parts.rbegin() && step[-1] == "user" ? step[-1] : *step;
  return std::string(path.data(), last.data() + last.size());
}

void StepCgroups::locate(pid_t task) {
  const std::map<std::string, std::string> paths = paths_of(task);
  for (const std::string& controller : mounted_) {
    const bool v1 = paths.contains(controller);
    if (!v1 && (!paths.contains("") || (!unified_.empty() && unified_ != controller))) continue;
    if (!v1) unified_ = controller;
    const std::string& path = paths.at(v1 ? controller : "");
    if (const std::optional<std::string> step = step_group(path)) {
      groups_[controller] = {*step, path};
    }
  }
}

std::optional<std::string> StepCgroups::read(const std::string& controller,
                                             const char* file) const {
  const auto group = groups_.find(controller);
  if (group == groups_.end()) return std::nullopt;
  return read_lines(controller, group->second.step, file);
}

std::optional<double> StepCgroups::cpu_seconds() const {
  const std::optional<double> v2 = scaled(read(unified_, "cpu.stat"), "usage_usec ", kMicrosecond);
  return v2 ? v2 : scaled(read("cpuacct", "cpuacct.usage"), "", kNanosecond);
}

std::optional<double> StepCgroups::io_bytes() const {
  std::optional<std::string> text = read(unified_, "io.stat");
  if (!text) text = read("blkio", "blkio.throttle.io_service_bytes_recursive");
  if (!text) return std::nullopt;
  // A volume and the disks under it each list the same bytes, so the busiest device stands for all.
  std::map<std::string_view, double> by_device;
  double most = 0;
  for (const std::string_view line : split(*text, '\n')) {
    double& bytes = by_device[line.substr(0, line.find(' '))];
    for (const char* key : {" rbytes=", " wbytes=", " Read ", " Write "}) {
      bytes += number_after(line, key).value_or(0);
    }
    most = std::max(most, bytes);
  }
  return most;
}

std::optional<double> StepCgroups::stall_seconds() const {
  std::optional<std::string> text = read(unified_, "io.pressure");
  if (text) text->erase(0, text->find("full "));
  return scaled(text, "total=", kMicrosecond);
}

std::vector<pid_t> StepCgroups::members() const {
  auto group = groups_.find(unified_);
  if (group == groups_.end()) group = groups_.find("freezer");
  if (group == groups_.end()) return {};
  const std::string text =
      read_lines(group->first, group->second.task, "cgroup.procs").value_or("");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto pid = parse_number(line)) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

std::optional<Freezer> StepCgroups::freezer() const {
  if (const auto v1 = groups_.find("freezer"); v1 != groups_.end())
    return Freezer(v1->first, v1->second.step);
  const auto v2 = groups_.find(unified_);
  if (v2 == groups_.end() || !v2->second.step.ends_with("/user")) return std::nullopt;
  return Freezer(v2->first, v2->second.step);
}

/// Slurm makes no blkio groups. This one lies below the group that the task is in.
std::string StepCgroups::make_blkio_group(pid_t task) {
  if (!made_) {
    std::string parent = paths_of(task)["blkio"];
    if (!parent.ends_with('/')) parent += '/';
    made_ = fmt::format("{}iogate_{}_{}", parent, job_name_, step_name_);
  }
  Description group(*made_, "blkio");
  if (!group.create() || !group.attach(task)) throw Error("cannot make the blkio group {}", *made_);
  groups_["blkio"] = {*made_, *made_};
  return *made_;
}

void StepCgroups::set_io_weight(pid_t task, int weight) {
  const bool v1 = std::count(mounted_.begin(), mounted_.end(), "blkio") > 0;
  const std::string controller = v1 ? "blkio" : "io";
  std::string path;
  if (v1) {
    path = make_blkio_group(task);
  } else if (const auto group = groups_.find(unified_); group != groups_.end()) {
    // Weights are compared between siblings, and jobs are siblings.
    path = group->second.step.substr(0, group->second.step.rfind('/' + step_name_));
    if (!Description(path, "io").create()) throw Error("cannot enable io for {}", path);
  } else {
    throw Error("the job has no cgroup of its own");
  }
  bool done = false;
  for (const std::string& file : {controller + ".weight", controller + ".bfq.weight"}) {
    if (!read_lines(controller, path, file)) continue;
    done = Description(path, controller.c_str()).set(file.c_str(), std::to_string(weight)) || done;
  }
  if (!done) throw Error("this kernel takes no IO weight for {}", path);
}

void StepCgroups::clean_up() {
  if (made_) Description(*made_, "blkio").remove();
}

}  // namespace iogate::node
