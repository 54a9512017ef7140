#pragma once

#include <optional>
#include <random>
#include <string>

#include "common/util/time.hpp"
#include "gate/policy/demand.hpp"

namespace iogate::transfer {

/// A transfer's wait while the job service is away. Nobody else knows of it, so it tells the gate
/// itself of the time that its job loses.
class LoneWait {
 public:
  /// `since` is when the service last answered, or else when the transfer first asked.
  LoneWait(pid_t command, std::optional<JobId> job, Time since, bool has_been_served,
           std::minstd_rand& random);

  /// Call it about once a second, and at ends_at(). It may wait a few seconds for slurmctld.
  bool is_over();
  Time ends_at() const { return ends_at_; }
  /// The part of the wait that the gate has not been told of.
  Seconds untold() const { return steady_now() - told_until_; }

 private:
  bool is_job_near_its_end() const;
  /// Returns how much more the job may lose. That is 0 if the gate does not answer.
  Seconds tell_gate();

  std::optional<JobId> job_;
  Time ends_at_;
  Time told_until_;
  Time next_claim_;
};

}  // namespace iogate::transfer
