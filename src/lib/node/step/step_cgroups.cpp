#include "node/step/step_cgroups.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "node/proc/proc.hpp"

namespace iogate::node {
namespace {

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

std::vector<pid_t> members_of(const cgroups::Group& group) {
  const std::string text = group.read("cgroup.procs").value_or("");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto pid = parse_number(line)) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

}  // namespace

StepCgroups::StepCgroups(std::uint32_t job, const std::string& step)
    : job_name_(fmt::format("job_{}", job)),
      step_name_("step_" + step),
      mounted_(cgroups::mounted_controllers()) {}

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
    if (v1 && controller == "cpu") has_v1_cpu_ = true;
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
  return cgroups::Group{controller, group->second.step}.read(file);
}

bool StepCgroups::is_frozen() const {
  const std::string v1 = read("freezer", "freezer.state").value_or("");
  return v1.starts_with("FR") || read(unified_, "cgroup.freeze").value_or("").starts_with('1');
}

std::vector<pid_t> StepCgroups::members() const {
  auto group = groups_.find(unified_);
  if (group == groups_.end()) group = groups_.find("freezer");
  if (group == groups_.end()) return {};
  return members_of({group->first, group->second.task});
}

cgroups::Group StepCgroups::own_group(const std::string& controller, pid_t task) {
  if (!made_.contains(controller)) {
    std::string parent = paths_of(task)[controller];
    if (parent.empty()) throw Error("process {} has ended", task);
    if (!parent.ends_with('/')) parent += '/';
    const cgroups::Group group{controller,
                               fmt::format("{}iogate_{}_{}", parent, job_name_, step_name_)};
    if (!group.create()) throw Error("cannot make the {} group {}", controller, group.path);
    made_[controller] = group.path;
  }
  return {controller, made_.at(controller)};
}

bool StepCgroups::has_cpu_controller() const {
  if (has_v1_cpu_) return true;
  // Under v2, slurmstepd shares the step's group, and only "user" holds the tasks alone.
  const auto v2 = groups_.find(unified_);
  return v2 != groups_.end() && v2->second.step.ends_with("/user") &&
         std::ranges::count(mounted_, "cpu") > 0;
}

CpuGroup StepCgroups::make_cpu_group(const std::vector<pid_t>& processes) {
  const cgroups::Group group = own_group("cpu", processes.front());
  // Children are born in the group, so this soon finds nothing left to move.
  std::vector<pid_t> members = members_of(group);
  std::ranges::sort(members);
  for (const pid_t pid : processes) {
    if (!std::ranges::binary_search(members, pid)) group.attach(pid);
  }
  const std::string folder = group.folder().value_or("");
  return {folder, folder, folder.substr(0, folder.rfind('/'))};
}

CpuGroup StepCgroups::cpu_group(const std::vector<pid_t>& processes) {
  if (processes.empty()) throw Error("the step has no process");
  const auto slurms = groups_.find(has_v1_cpu_ ? "cpu" : unified_);
  if (slurms == groups_.end()) return make_cpu_group(processes);
  const cgroups::Group group{"cpu", slurms->second.step};
  if (!has_v1_cpu_ && !group.read("cpu.max") && !group.create())
    throw Error("cannot enable cpu for {}", group.path);
  return {group.folder().value_or(""),
          cgroups::Group{"cpu", slurms->second.task}.folder().value_or("")};
}

/// Slurm makes no blkio groups.
std::string StepCgroups::make_blkio_group(pid_t task) {
  const cgroups::Group group = own_group("blkio", task);
  if (!group.attach(task)) throw Error("cannot join the blkio group {}", group.path);
  return group.path;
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
    if (!cgroups::Group{"io", path}.create()) throw Error("cannot enable io for {}", path);
  } else {
    throw Error("the job has no cgroup of its own");
  }
  bool done = false;
  for (const std::string& file : {controller + ".weight", controller + ".bfq.weight"}) {
    const cgroups::Group group{controller, path};
    done = (group.read(file) && group.write(file, std::to_string(weight))) || done;
  }
  if (!done) throw Error("this kernel takes no IO weight for {}", path);
}

void StepCgroups::clean_up() {
  for (const auto& [controller, path] : made_) cgroups::Group{controller, path}.remove();
}

}  // namespace iogate::node
