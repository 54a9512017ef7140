#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "gate/queue/given_time.hpp"
#include "gate/queue/wait_claim.hpp"

#include "plugin/ctld/slurm_host.hpp"

namespace iogate::ctld {

/// Gives running jobs the time that transfer slots and the brake have taken from them, and tells
/// the monitor how much more each may lose. It works in rounds, on the sweeper's thread.
class TimeKeeper {
 public:
  using Delays = std::shared_ptr<const std::vector<Delay>>;

  /// `delays` is the monitor's latest list, and may be null.
  bool is_due(const Delays& delays, Time now) const;
  /// Finds the jobs that have lost time before. Needs the job lock.
  void restart();
  /// Carries a round on for a moment, and gives its answers once it is complete. Needs
  /// scheduler_locks().
  std::optional<std::vector<Allowance>> work(const Delays& delays, const SlurmHost& host);

  /// Returns how much more the job may lose. Any thread may call, with the job read lock.
  Seconds claim(job_record_t* job, Seconds length, const SlurmHost& host);

 private:
  /// A step with a time limit of its own, such as that of "srun -t".
  struct Step {
    /// What its job had lost when it began.
    Seconds lost_before{0};
    Minutes given{0};
  };
  /// What is known of a job beside its record.
  struct Notes {
    /// Of the job's tag and rules, when the next two were worked out.
    std::uint64_t fingerprint = 0;
    bool may_be_paused = false;
    VoId vo = 0;
    std::map<std::uint32_t, Step> steps{};
  };
  struct Claim {
    Seconds unpaid{0};
    Time until = Time::min();
  };

  void begin_round(const Delays& delays);
  Allowance answer(const Delay& delay, const SlurmHost& host);
  /// For any job that has lost time, whether the monitor lists it or not.
  void review(JobId id, const SlurmHost& host);
  void settle(job_record_t* job, const LostTime& lost, const SlurmHost& host);
  void extend_steps(job_record_t* job, Seconds lost_before, Seconds lost);
  Seconds take_claim(JobId id);

  std::unordered_map<JobId, Notes> jobs_;
  Time due_ = Time::max();
  Time earliest_ = Time::min();

  // The round that is under way, or else the last.
  Delays delays_;
  std::vector<JobId> reviewed_;
  std::size_t next_ = 0;
  bool is_in_round_ = false;
  Seconds cost_{0};
  std::vector<Allowance> answers_;

  mutable std::mutex claims_mutex_;
  std::unordered_map<JobId, Claim> claims_;
};

}  // namespace iogate::ctld
