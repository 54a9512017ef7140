#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "common/state/inputs.hpp"
#include "gate/policy/boost_turns.hpp"
#include "gate/queue/host.hpp"
#include "gate/queue/live_charges.hpp"

namespace iogate {

/// The host's two clocks, read together.
struct Moment {
  Time now;
  WallTime wall;

  /// JobView::since on the steady clock. It rounds up, so no wait is taken for longer than it was.
  Time steady(std::optional<WallTime> since) const {
    return since ? std::min(now, now - (wall - (*since + Seconds(1)))) : now;
  }
};

/// What the engine's events and its sweeps share.
struct QueueState {
  /// A waiting job that has a weight or a file.
  struct Entry {
    /// Never null. A new weighing replaces it whole, because a sweep may be planning with it.
    std::shared_ptr<const Demand> demand = std::make_shared<const Demand>();
    std::uint64_t fingerprint = 0;
    /// Where its cost would be in Costs, and the stamp of that when it was weighed.
    CostKey array = 0;
    CostKey kind = 0;
    std::uint64_t cost_stamp = 0;
    /// The ticket while `quota` lasts; otherwise why the job is held.
    Verdict verdict;
    /// When it was last released, or its reason written.
    Time changed_at;
    /// Since when it has been held, and for how long before that.
    std::optional<Time> held_since;
    Seconds held_before{0};
    PlanNotes notes;
    /// As the job's owner is shown it.
    Place place;
    std::uint32_t quota = 0;
    std::uint32_t cpus = 0;
    /// The last sweep that knew of it.
    std::uint32_t sweep = 0;

    Seconds held_for(Time now) const { return held_before + (now - held_since.value_or(now)); }
    void set_held(bool is_held, Time now) {
      held_before = held_for(now);
      held_since = is_held ? std::optional(now) : std::nullopt;
    }
  };

  QueueState(const Config& configuration, Mode working_mode, Host& scheduler, std::uint64_t seed);

  bool enforces() const { return mode == Mode::kEnforce; }
  Usage usage(ResourceId id, Time now) const {
    Usage found = gate.usage(id, now);
    found.cluster_is_full = cluster_is_full;
    return found;
  }
  Moment moment() const { return {host.now(), host.wall()}; }

  /// Host::weigh(), counted and timed.
  Classification weigh(JobId id);
  /// Weighs the job if it is new or has changed. Null if it has no weight or file, or the gate is
  /// off. Only a sweep removes entries, and they never move.
  Entry* entry_for(const JobView& job);
  std::uint64_t cost_stamp(const Entry& entry) const;
  bool is_released_by_admin(const JobView& job) const;
  /// Whether the job has waited too long on an SE where nothing moves.
  bool is_deadlocked(const JobView& job, const Demand& demand, const Moment& at) const;
  /// Ends the charge of a job that no longer runs. Returns whether it had one.
  bool finish(const JobView& job, Time now);

  const Config& config;
  const Mode mode;
  Host& host;
  Gate gate;
  AppliedInputs inputs;
  LiveCharges live_charges{config, gate};
  /// Those that the last sweep gave to `live_charges`.
  std::shared_ptr<const Inputs::Measurements> measured;
  std::unordered_map<JobId, Entry> entries;
  BoostTurns boost_turns;
  /// Whether a job that is not IO-bound waits for nodes.
  bool others_wait = false;
  /// The same for any job.
  bool cluster_is_full = false;
  /// Those of all running jobs, at the last sweep.
  std::uint64_t busy_cpus = 0;
  /// The starts of all jobs, by account.
  std::map<std::string, Gate::VoCounters, std::less<>> accounts;
  /// Whether any job has had a cost at its start.
  bool has_charged = false;
  /// Until the first sweep has found the running jobs, the budgets are not known.
  bool has_counted = false;
  /// The number of the latest sweep.
  std::uint32_t sweep = 0;
  /// The calls to Host::weigh(), and the time of those that a sweep will not have to repeat.
  std::uint64_t weighings = 0;
  Seconds weighing_time{0};
};

}  // namespace iogate
