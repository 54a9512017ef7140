#include "monitor/daemon/node_roll.hpp"

#include <algorithm>
#include <utility>

namespace iogate {
namespace {

/// A node or a mount that has had no job for this long may be gone.
constexpr Seconds kMemory = std::chrono::hours(24);
constexpr std::size_t kMostNamed = 5;

}  // namespace

void NodeRoll::take(const Run& run, WallTime now) {
  if (!run.ended && !run.node.empty() && run.started >= began_)
    awaited_[run.job] = {run.node, std::min(run.started, now)};
  // It may never have reached its node.
  if (run.ended && run.has_failed) awaited_.erase(run.job);
}

void NodeRoll::take(const service::StepUsage& report, WallTime now) {
  nodes_[report.node].heard = now;
  if (report.step == service::kBatchStep) awaited_.erase(report.job);
  for (const std::string& mount : report.unnamed_mounts) {
    if (unnamed_mounts_.size() < service::kMaxUnnamedMounts || unnamed_mounts_.contains(mount))
      unnamed_mounts_[mount] = now;
  }
}

std::string NodeRoll::cause(const Failures& failures, WallTime since, WallTime now) {
  const Failures before = std::exchange(failures_, failures);
  if (failures.refusals > before.refusals) refused_ = now;
  if (failures.distrusts > before.distrusts) distrusted_ = now;
  if (distrusted_ >= since)
    return "some nodes do not trust the monitor's user; give it the same uid there, or add "
           "monitor_user=UID in plugstack.conf";
  if (refused_ >= since)
    return "the job service has refused clients, and the monitor's log says why";
  return "see spank_iogate.so and its service= in their plugstack.conf, the firewall, and slurmd's "
         "log";
}

Coverage NodeRoll::coverage(const Failures& failures, Seconds patience, WallTime now) {
  std::erase_if(awaited_, [&](const auto& entry) {
    const auto& [name, since] = entry.second;
    if (now < since + patience) return false;
    nodes_[name].missed = std::max(nodes_[name].missed, since);
    return true;
  });
  std::erase_if(nodes_, [&](const auto& entry) {
    return std::max(entry.second.heard, entry.second.missed) + kMemory < now;
  });
  std::erase_if(unnamed_mounts_, [&](const auto& entry) { return entry.second + kMemory < now; });

  Coverage found;
  WallTime first_missed = WallTime::max();
  for (const auto& [name, node] : nodes_) {
    const bool is_silent = node.missed > node.heard;
    ++(is_silent ? found.silent : found.reporting);
    if (!is_silent) continue;
    first_missed = std::min(first_missed, node.missed);
    if (found.silent_names.size() < kMostNamed) found.silent_names.push_back(name);
  }
  const std::string why = cause(failures, first_missed, now);
  if (found.silent > 0) found.cause = why;
  for (const auto& [mount, used] : unnamed_mounts_) found.unnamed_mounts.push_back(mount);
  return found;
}

}  // namespace iogate
