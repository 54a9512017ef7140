#pragma once

#include <sys/types.h>

#include <compare>
#include <map>
#include <optional>
#include <vector>

#include "common/state/delays.hpp"
#include "gate/policy/demand.hpp"

namespace iogate::service {

/// A job as its node or its transfers name it. Nothing proves that a transfer's user owns the job.
struct JobKey {
  JobId job = 0;
  uid_t uid = 0;

  auto operator<=>(const JobKey&) const = default;
};

/// The wall time that running jobs lose to transfer slots and the brake, and how much each may
/// lose. That is as much as the gate can give back.
class TimeAccounts {
 public:
  /// A job may lose `trust` more than the gate has confirmed, because answers take a moment.
  void set_trust(Seconds trust) { trust_ = trust; }
  /// Until this is called, no answer is waited for and no wait is cut short.
  void expect_gate() { has_gate_ = true; }

  /// Adds `count` transfers that wait, or takes them away.
  void wait(const JobKey& key, int count, Time now);
  void set_paused(const JobKey& key, bool is_paused, Time now);
  /// For a transfer that has waited until now, while the service was away.
  void add_unseen_wait(const JobKey& key, Seconds length, Time now);
  /// Has the gate asked about a job that may soon be paused. Call it at least once a poll interval.
  void note_concern(const JobKey& key, Time until, Time now);

  /// The question to the gate.
  std::vector<Delay> delays(Time now) const;
  /// Its answer. Returns the jobs for which that is news.
  std::vector<JobKey> take(const std::vector<Allowance>& allowances, Time now);

  struct Events {
    /// They may lose no more.
    std::vector<JobKey> exhausted;
    /// They have just lost enough for their owners to be told, which happens once in a run.
    std::vector<JobKey> noticed;
  };
  /// Call it a few times a second, while it is not empty.
  Events check(Time now);
  bool empty() const { return accounts_.empty(); }

  /// Null until the gate has answered.
  const Allowance* allowance(const JobKey& key) const;
  bool may_wait(const JobKey& key, Time now) const;
  bool may_pause(const JobKey& key, Time now) const;
  /// Empty for a job that nothing has delayed lately.
  std::optional<LostTime> lost(const JobKey& key, Time now) const;

 private:
  struct Account {
    /// Up to `counted_until`. Until the gate has answered, it lacks what the gate has on record.
    LostTime lost;
    Time counted_until;
    int waiters = 0;
    bool is_paused = false;
    /// The span of its latest delay.
    Time delayed_from;
    Time delayed_until = Time::min();
    Time concerns_until = Time::min();
    /// The gate has this long to confirm a wait that the service could not tell it of earlier.
    Time trusted_until = Time::min();
    std::optional<Allowance> allowance{};
    bool is_noticed = false;

    bool is_delayed() const { return waiters > 0 || is_paused; }
    LostTime lost_at(Time now) const;
  };

  Account& advanced(const JobKey& key, Time now);
  bool has_time_left(const Account& account, Time now) const;

  std::map<JobKey, Account> accounts_;
  Seconds trust_{0};
  bool has_gate_ = false;
};

}  // namespace iogate::service
