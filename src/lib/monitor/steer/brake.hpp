#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "common/state/fair_shares.hpp"
#include "monitor/steer/turns.hpp"

namespace iogate::service {

/// The jobs that use one SE outside transfer slots, and which of them are paused.
///
/// While it is engaged, the SE's streams are shared among its users. The jobs of a user who wants
/// more than that share, or than an admin allows, take turns.
class Brake {
 public:
  struct Use {
    Party party{};
    /// That of its VO.
    double share = 1;
    /// The streams that stop while the job is paused, and those that do not.
    double pausable = 0;
    double exempt = 0;
    /// The steps that a pause stops.
    int steps = 0;
    /// What an admin has left to its party.
    std::optional<double> most{};
  };
  struct Order {
    JobId job;
    bool pauses;
  };

  /// With no streams, the job is forgotten.
  void update(JobId id, const Use& use, Time now);
  /// `limit` is for transfers and other jobs together, and empty without an overload.
  /// `transfers` are the slots held or waited for.
  std::vector<Order> decide(std::optional<double> limit, const std::map<Party, Want>& transfers,
                            Time now);
  /// When decide() has more to do, if nothing else changes.
  Time due() const { return due_; }

  double running_streams() const { return std::max(running_streams_, 0.0); }
  double paused_streams() const { return std::max(paused_streams_, 0.0); }
  int paused_steps() const { return paused_steps_; }
  /// The streams of the widest job that could be paused.
  double widest() const { return widths_.empty() ? 0 : *widths_.rbegin(); }
  /// Whether the job takes turns, though this one may be its own.
  bool slows(JobId job) const { return turns_.has(job); }

 private:
  struct Job {
    Use use;
    bool is_paused = false;
  };
  struct User {
    std::set<JobId> jobs;
    double share = 1;
    double pausable = 0;
    double exempt = 0;
    /// The part of the time for which its jobs run. Empty if the user is not slowed.
    std::optional<double> part;
    std::optional<double> most;
  };

  /// Adds the job to the sums, or with a `sign` of -1 takes it out.
  void count(JobId id, int sign);
  void divide(const std::map<Party, Want>& transfers, Time now);
  /// Has the job take turns, or no longer, as its user does.
  void enter_turns(JobId id, Time now);
  /// Gives an order if the turns have paused or resumed the job.
  void follow_turns(JobId id);

  std::unordered_map<JobId, Job> jobs_;
  std::map<Party, User> users_;
  std::multiset<double> widths_;
  Turns turns_;
  std::vector<Order> orders_;
  std::optional<double> limit_;
  Time next_division_ = Time::min();
  Time due_ = Time::max();
  double running_streams_ = 0;
  double paused_streams_ = 0;
  int paused_steps_ = 0;
  int limited_jobs_ = 0;
  /// Whether the latest division had any limit to keep.
  bool was_limited_ = false;
};

}  // namespace iogate::service
