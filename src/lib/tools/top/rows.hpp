#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/service/messages.hpp"

namespace iogate::top {

/// What Slurm and the site's rules say of a running job.
struct JobDetails {
  /// As squeue prints it, such as 41_3 for a task of an array.
  std::string id;
  std::string user;
  std::string account;
  std::string name;
  /// 0 if unknown.
  double cpus = 0;
  /// From a tag or a rule.
  std::optional<double> declared_weight;
};
/// By Slurm's number for the job.
using JobDirectory = std::map<std::uint32_t, JobDetails>;

enum class Grouping { kJob, kUser, kAccount };

/// The record has no shares of waiting and no transfer slots, and its sums have no pauses either.
enum class Source { kLive, kRecord, kSums };

/// The traffic of one job, user or account with one SE.
struct Row {
  /// Of several jobs, only the user or the account is set, and `cpus` is the sum.
  JobDetails details;
  /// For one job, Slurm's number for it.
  std::uint32_t job = 0;
  int jobs = 0;
  /// `waiting` is the mean of the jobs.
  service::Rates rates;
  /// The weight that would cost the slots in use: streams for each CPU, up to 1.
  std::optional<double> measured_weight;
  /// Of whole jobs, whichever SE they were paused for.
  service::Pauses paused{};
  service::Pauses would_pause{};
  Source source = Source::kLive;

  /// "paused", "waiting", "moving" or "quiet": the first that holds for any of its jobs.
  const char* state() const;
};

/// All that iogate top shows at once.
struct View {
  std::vector<Row> rows{};
  /// The time over which the rates are means.
  Seconds interval{0};
  /// PrivateData has kept it to the user's own jobs.
  bool only_own = false;
  /// When that time began, if it is in the past.
  std::optional<WallTime> since{};
  std::vector<std::string> notes{};
};

/// Most streams first, and traffic that is no SE's last. A job with no traffic at all has one row
/// with no SE. `directory` must hold every job.
std::vector<Row> make_rows(const std::vector<service::JobUsage>& jobs,
                           const JobDirectory& directory, Grouping grouping);

}  // namespace iogate::top
