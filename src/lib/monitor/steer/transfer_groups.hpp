#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "monitor/steer/time_accounts.hpp"
#include "monitor/steer/transfer_queue.hpp"

namespace iogate::service {

/// Finds the jobs whose transfers may be waiting for each other, as the two ends of a pipe do.
///
/// A job is stuck if some of its transfers wait for slots, and each one that runs is blocked. One
/// that waits must then begin, whatever the limit.
class TransferGroups {
 public:
  struct Key {
    /// The job's id is 0 for commands outside any job.
    JobKey owner;
    /// For those, Transfer::group.
    std::string name;

    auto operator<=>(const Key&) const = default;
  };
  enum class State { kWaiting, kBusy, kBlocked };
  struct Group {
    /// Those that wait, the oldest first, and those that run.
    std::set<ClientId> waiting, running;
    int busy = 0;
    /// When one of them last began or ended.
    Time changed_at;
  };

  /// `before` is empty for a new transfer, and `after` for one that has ended.
  void change(const Key& key, ClientId id, std::optional<State> before, std::optional<State> after,
              Time now);
  /// A transfer can also be busy with polling for another's result. So a job in which nothing has
  /// begun or ended for `patience` counts as stuck too.
  void lose_patience(Time now, Seconds patience);

  /// Null if the job has no transfer.
  const Group* find(const Key& key) const;
  const std::set<Key>& stuck() const { return stuck_; }

 private:
  std::map<Key, Group> groups_;
  std::set<Key> stuck_;
};

}  // namespace iogate::service
