#pragma once

// Starts a user's flood of unknown jobs in growing batches. The jobs of a batch are scouts: they
// show what their kind costs before the rest can overload the storage.

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "common/state/costs.hpp"
#include "common/state/limits.hpp"
#include "common/state/live_jobs.hpp"
#include "gate/policy/demand.hpp"

namespace iogate {

class Scouts {
 public:
  /// The places that one user's scouts have taken, and all that there are.
  struct Batch {
    double taken = 0;
    double size = 0;
    int unmeasured = 0;

    bool is_full() const { return taken + 1 > size; }
  };

  explicit Scouts(Seconds report_interval) : interval_(report_interval) {}

  /// It is never full while the monitor or the nodes are silent.
  Batch batch_of(const Demand& demand, const std::vector<Resource>& resources, Time now) const;

  int unmeasured_of(std::uint32_t user) const {
    const auto found = users_.find(user);
    return found != users_.end() ? found->second.unmeasured : 0;
  }

  void start(JobId id, const Demand& demand, CostKey kind, Time now);
  /// For any running job. Here each Use::resource is a ResourceId.
  void measure(const LiveJobs::Job& job, Time now);
  void end(JobId id, Time now);
  /// Call it with each sweep, and when it is due().
  void advance(Time now);
  Time due() const;

 private:
  struct Scout {
    std::uint32_t user = 0;
    CostKey kind = 0;
    /// The resource that it has been found to load. It keeps a place while that is full.
    ResourceId loads = kNoResource;
  };
  struct User {
    int unmeasured = 0;
    /// Running scouts that load a resource, by their kind.
    std::unordered_map<CostKey, std::pair<ResourceId, int>> heavy{};
    /// Scouts that have turned out light. The count fades.
    double light = 0;
    Time counted_at{};
  };

  double light_of(const User& user, Time now) const;
  void release(const Scout& scout);
  void count_light(std::uint32_t uid, Time now);

  Seconds interval_;
  std::unordered_map<JobId, Scout> scouts_;
  std::unordered_map<std::uint32_t, User> users_;
  /// When each scout must have been measured, the earliest first.
  std::deque<std::pair<Time, JobId>> deadlines_;
  /// Since a scout went unheard, no node has reported.
  bool are_nodes_silent_ = false;
  Time heard_ = Time::min();
};

}  // namespace iogate
