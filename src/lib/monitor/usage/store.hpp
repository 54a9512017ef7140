#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/kinds/job_class.hpp"
#include "monitor/usage/measurement.hpp"

namespace iogate {

/// One run of a job, as far as its steps have been reported.
struct MeasuredJob {
  std::uint32_t id = 0;
  /// Tells apart the runs of a requeued job.
  WallTime started;
  WallTime reported;
  std::uint32_t cpus = 1;
  /// The weight in the job's own tag.
  std::optional<double> declared;
  Measurement used;
};

struct History {
  /// The latest jobs, oldest first. Never empty.
  std::vector<MeasuredJob> jobs;
  /// These also count the jobs that are no longer listed.
  std::uint64_t total_jobs = 0;
  double total_bytes = 0;
  double total_cpu_seconds = 0;
  /// The last report that came from an older store, in which classes had other names.
  std::optional<WallTime> inherited_until{};

  bool is_inherited() const { return jobs.front().reported <= inherited_until; }
};

/// The latest measured jobs of each user and class.
class UsageStore {
 public:
  static constexpr std::size_t kMaxClasses = 2000;
  static constexpr std::size_t kMaxUnfinished = 10000;
  /// The one-off names of a family that keep a class of their own. A workflow with so many steps of
  /// similar names can still run each of them once before any is repeated.
  static constexpr std::size_t kMaxOneOffs = 32;

  /// Adds a step to its job. The steps of a batch job are kept aside until one is `whole`.
  void add(const UserClass& key, MeasuredJob step, bool whole);
  /// Returns whether there was anything to forget.
  bool forget_before(WallTime time);

  const std::map<UserClass, History>& classes() const { return classes_; }

  std::string encode() const;
  /// Throws Error for a damaged file or a newer format.
  static UsageStore decode(std::string_view text);

 private:
  void keep_aside(const MeasuredJob& step);
  /// Takes from the user who has the most classes, so that nobody can push out the others.
  void make_room(std::uint32_t newcomer);
  /// Moves the oldest one-off name into its family's class, if a newcomer would be one too many.
  void fold_family(const UserClass& newcomer);

  std::map<UserClass, History> classes_;
  std::map<std::pair<WallTime, std::uint32_t>, MeasuredJob> unfinished_;
};

Json to_json(const MeasuredJob& job);

}  // namespace iogate
