#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "common/service/pause_limits.hpp"
#include "common/util/time.hpp"
#include "gate/policy/demand.hpp"

namespace iogate::service {

/// Lets jobs run in turns, so that together they use the streams that they are allowed. Of 24
/// readers that are allowed 6 streams, six run at a time, each for a quarter of about a second. One
/// job of 24 streams runs for a quarter of each second.
class Turns {
 public:
  /// The part of its time for which a job is to run.
  using PartOf = std::function<double(JobId)>;
  /// With less, the jobs would reach their longest pause together, and all run at once.
  static constexpr double kLeastPart = kShortestRun / (0.9 * kLongestPause);

  /// With no streams, the job is forgotten. A new job is running, but has no turn.
  void update(JobId job, double streams, Time now);
  void allow(double streams, Time now);
  /// Adds the jobs that it has paused or resumed to `changed`. Returns when to call it again.
  Time decide(const PartOf& part_of, Time now, std::vector<JobId>& changed);

  bool has(JobId job) const { return jobs_.contains(job); }
  bool is_paused(JobId job) const { return has(job) && jobs_.at(job).is_paused; }

 private:
  struct Job {
    double streams = 0;
    bool is_paused = false;
    /// When it was last paused or resumed, and when that is to end by its own part of the time.
    Time since;
    Time until;
    /// Settles ties in the lines, where the same job must not always be last.
    std::uint64_t flip = 0;
  };
  using Line = std::map<std::pair<Time, std::uint64_t>, JobId>;

  /// Adds the job to the sum and the lines of its state, or with a `sign` of -1 takes it out.
  void count(JobId id, int sign);
  void flip(JobId id, double part, Time now);
  void advance(Time now);
  /// When the next job is to be paused or resumed, and which that is.
  std::pair<Time, JobId> next_pause() const;
  std::pair<Time, JobId> next_resume() const;

  std::unordered_map<JobId, Job> jobs_;
  /// By Job::until, and the paused also by Job::since.
  Line running_, paused_, longest_paused_;
  std::uint64_t flips_ = 0;
  double running_streams_ = 0;
  double paused_streams_ = 0;
  double allowed_ = 0;
  /// The stream-seconds that the jobs have used beyond the allowed, as of `counted_until_`.
  double excess_ = 0;
  Time counted_until_{};
};

}  // namespace iogate::service
