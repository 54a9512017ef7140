#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "gate/policy/kept_room.hpp"
#include "gate/policy/node_wait.hpp"
#include "gate/policy/tenants.hpp"
#include "gate/policy/verdict.hpp"

namespace iogate {

/// What keeps the scheduler from starting a job, the gate aside.
enum class Obstacle : std::uint8_t {
  kNone,
  /// Other jobs have its nodes.
  kBusyNodes,
  /// A licence, a limit, a partition that is down, drained nodes or the like.
  kOther,
};

/// Asks the scheduler about one job. It is slow, so a plan asks only where the answer matters.
using ObstacleProbe = std::function<Obstacle(JobId)>;

/// A job's place in the scheduler's order, without the gate's boost.
struct Rank {
  /// Higher goes first.
  std::uint64_t priority = 0;
  /// Among equals, lower goes first.
  std::uint64_t number = 0;

  /// What the scheduler sets above all priorities, such as a partition's tier.
  std::uint32_t tier() const { return static_cast<std::uint32_t>(priority >> 32); }
  bool is_before(const Rank& other) const {
    return priority != other.priority ? priority > other.priority : number < other.number;
  }
};

/// What one plan tells the next about a job.
struct PlanNotes {
  /// The probe found Obstacle::kOther, and is not asked again until then.
  Time blocked_until = Time::min();
  /// It was released, but earlier jobs had the nodes. It keeps no room until then.
  Time excused_until = Time::min();
};

/// Where a held job stands among those that its resource holds.
struct Place {
  /// 1 is the next to leave, and 0 a job that is not held.
  std::uint32_t position = 0;
  /// Empty if there is nothing to go by.
  std::optional<WallTime> expected_start{};
};

/// A job that the gate can hold, on its way through one plan.
struct Waiting {
  JobId id = 0;
  const Demand* demand = nullptr;
  /// When it became eligible.
  Time since;
  /// The tasks of an array that could start now.
  std::uint32_t tasks = 1;
  /// Jobs that compete for the same nodes, such as a partition's, have the same pool.
  std::uint32_t pool = 0;
  Rank rank{};
  Seconds time_limit = Seconds::max();
  /// What the scheduler has shown by leaving the job waiting. A held job shows nothing.
  Obstacle seen = Obstacle::kNone;
  /// An earlier job of its pool waits for nodes.
  bool is_behind = false;
  /// Narrower jobs could take its nodes bit by bit.
  bool is_wide = false;
  /// It has an advance reservation.
  bool is_reserved = false;
  PlanNotes notes{};
  /// The further tasks of an array, which its own limit on running tasks keeps back.
  std::uint32_t later_tasks = 0;
  /// An admin has set its priority.
  bool is_pinned = false;

  /// A job that comes with a refusal is only counted. The plan fills in the rest.
  Verdict verdict{};
  /// How many tasks may start before the next plan.
  std::uint32_t quota = 0;
  /// Priority to add, because the job's SE is underused.
  int boost = 0;
  /// Why the tasks past the quota may not start.
  Verdict rest{};
  Place place{};
};

/// The jobs that one resource holds.
struct HeldJobs {
  /// In the order of the first job with each.
  std::vector<std::pair<const Cause*, int>> by_cause;
  /// By VoId. Empty if no job is held.
  std::vector<int> by_vo;
};

/// What a plan leaves for the gate until the next one. The vectors are by resource.
struct Plan {
  /// Kept wherever a newcomer would get ahead of a planned job.
  std::vector<KeptRoom> rooms;
  std::vector<HeldJobs> held;
  std::vector<Levels> levels;

  struct First {
    NodeWait wait;
    Rank rank;
    std::uint32_t pool = 0;
    bool is_wide = false;

    /// A job of the narrowest kind can take the CPUs of any job that ends, so it keeps none.
    bool keeps_nodes() const { return is_wide && wait.keeps_nodes(); }
  };
  /// The jobs that are first in line for their nodes or their slots.
  std::unordered_map<JobId, First> firsts;

  /// When a refusal ends by itself.
  Time retry_at = Time::max();
  /// Whether it rests on answers of the scheduler, which can change with no event.
  bool needs_recheck = false;

  bool holds_for(const Cause& cause) const {
    return std::ranges::any_of(held, [&](const HeldJobs& jobs) {
      return std::ranges::count(jobs.by_cause, &cause, &std::pair<const Cause*, int>::first) > 0;
    });
  }
  bool keeps_nodes(JobId id) const {
    const auto first = firsts.find(id);
    return first != firsts.end() && first->second.keeps_nodes();
  }
};

}  // namespace iogate
