#pragma once

#include <optional>
#include <string>

#include "common/state/limits.hpp"
#include "common/state/usage.hpp"
#include "monitor/steer/brake.hpp"
#include "monitor/steer/brake_trial.hpp"
#include "monitor/steer/capacity.hpp"
#include "monitor/steer/transfer_log.hpp"
#include "monitor/steer/transfer_queue.hpp"

namespace iogate::service {

/// One SE's streams at each moment: how many there may be, and how transfers and other jobs divide
/// them.
class StorageStreams {
 public:
  /// What the configuration and the latest reading say.
  struct Conditions {
    Limits limits;
    Seconds interval{5};
    /// How often the load is renewed.
    Seconds reading_interval{5};
    bool has_brake = false;
    /// The load is a count of open files, which a pause does not lower.
    bool counts_paused = false;
    /// If not, nothing waits, and pauses are only counted.
    bool enforces = true;
  };
  struct Figures {
    std::string name;
    int limit = 0;
    int held = 0;
    int awaited = 0;
    /// The most that were held in the last few intervals. It is 0 while they are not limited.
    int recently_held = 0;
    bool has_brake = false;
    bool is_engaged = false;
    /// It has let go of an overload that it did not lower.
    bool is_resting = false;
    /// In observe mode, the steps that would be paused, and the time that they would have been.
    int paused = 0;
    Seconds paused_for{0};
    Seconds would_pause_for{0};
    /// The part of the streams that pauses kept from the SE for many polls.
    double lasting_excess = 0;
    /// The sum over the slots that were waited for.
    Seconds waited_for{0};
    std::uint64_t transfers = 0;

    /// To a controller, a transfer that waits or a step that is paused is demand like a job that is
    /// held.
    void add_to(Usage& usage) const;
  };

  /// Call before each change to `queue` or `brake`. It adds up what has been in use since.
  void advance(Time now);
  void set_conditions(const Conditions& conditions) {
    conditions_ = conditions;
    queue.set_party_limits(conditions.enforces ? party_limits() : std::vector<PartyLimit>());
  }
  /// Call once a poll interval.
  void poll(Time now);
  void note_start() { ++totals_.transfers; }

  /// In whole slots. It is 0 only for a closed SE.
  int transfer_limit() const;
  /// What the brake keeps the SE to. Empty unless it is engaged for an overload.
  std::optional<double> brake_limit() const;
  const std::vector<PartyLimit>& party_limits() const { return conditions_.limits.orders.limits; }
  bool is_engaged() const {
    return brake_limit() || (conditions_.has_brake && !party_limits().empty());
  }
  /// The nodes' readings come between polls, and their overload is not to wait for the next.
  bool brake_is_due() const {
    const Limits& limits = conditions_.limits;
    return conditions_.has_brake && limits.is_felt && limits.load_blocks() && !capacity_.streams();
  }
  bool has_outside_overload() const {
    return conditions_.limits.load_blocks() && !conditions_.limits.is_own_load;
  }
  /// What the gate is to count of the slots that one job holds and waits for.
  double charged_slots(int held, int awaited) const;
  /// Why one more stream would have to wait. Empty if it would not.
  std::string obstacle() const;
  Figures figures() const;

  TransferQueue queue;
  Brake brake;
  /// Those of `queue.held()` whose commands are blocked.
  int blocked_slots = 0;

 private:
  /// What the steps outside transfer slots really use.
  double other_streams() const;
  double wanted() const;
  /// The streams under which the brake never takes the SE.
  double least_streams() const;
  bool is_lumpy() const;
  void try_brake(double kept_back);

  Conditions conditions_;
  Capacity capacity_;
  /// Since the overload began. Controller=auto raises the budget when it sees jobs take turns.
  double lowest_budget_ = 0;
  BrakeTrial trial_;
  /// With no load figure, the polls for which the brake stays engaged if demand fits.
  int blind_polls_left_ = 0;
  RecentPeak held_;
  Figures totals_;
  std::optional<Time> advanced_at_;
  /// Since the latest poll: the streams that the load shows, and those that pauses kept from it.
  double stream_seconds_ = 0;
  double paused_seconds_ = 0;
  Seconds since_poll_{0};
};

}  // namespace iogate::service
