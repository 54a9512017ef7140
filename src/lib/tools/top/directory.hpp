#pragma once

#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "tools/top/rows.hpp"

namespace iogate::top {

/// Finds the details of running jobs with squeue, and remembers them to spare slurmctld.
class DirectoryCache {
 public:
  /// Without a configuration, only tags declare weights.
  explicit DirectoryCache(Config config) : config_(std::move(config)) {}

  /// Asks squeue if some job is new, and it has not been asked in the last few seconds.
  void refresh(const std::vector<service::JobUsage>& jobs);
  /// A job that squeue has not shown gets only its number and its owner.
  JobDirectory details_of(const std::vector<service::JobUsage>& jobs) const;
  /// Why squeue last failed; empty if it did not.
  const std::string& problem() const { return problem_; }

 private:
  Config config_;
  JobDirectory known_;
  Time next_query_ = Time::min();
  std::string problem_;
};

}  // namespace iogate::top
