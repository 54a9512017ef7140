#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/service/messages.hpp"
#include "common/service/report_pace.hpp"

namespace iogate::service {

/// Turns the totals that steps report into what each job does now.
class JobTable {
 public:
  /// How often steps are asked to report.
  void set_pace(const ReportPace& pace) { pace_ = pace; }

  void add(StepUsage report, Time now);
  /// Frees the steps that no longer count.
  void expire(Time now);

  /// Empty unless the job's nodes report.
  std::optional<uid_t> owner(std::uint32_t job) const;
  bool has_ended(std::uint32_t job) const;

  /// The jobs whose rates are known, by id, with those that have just ended. Each has its rates by
  /// the SE's name.
  std::vector<JobUsage> jobs(Time now) const;

 private:
  struct Step {
    /// The report from which the next rates are worked out, with its traffic by name.
    Seconds wall{0};
    std::vector<Traffic> totals;
    /// Empty until there are two reports, or one of a step that has just begun.
    std::optional<std::vector<Rates>> rates;
    Time counts_until;
  };
  struct Job {
    uid_t uid = 0;
    Time began = Time::max();
    /// The batch script has ended. The last reports of other steps must not bring the job back.
    bool ended = false;
    /// By step and node.
    std::map<std::pair<std::uint32_t, std::string>, Step> steps;
  };

  void update(Step& step, StepUsage report) const;
  static std::optional<std::vector<Rates>> sum_steps(const Job& job, Time now);

  ReportPace pace_;
  std::map<std::uint32_t, Job> jobs_;
};

}  // namespace iogate::service
