#pragma once

#include <map>
#include <optional>
#include <vector>

#include "monitor/jobs/event_loop.hpp"

namespace iogate::service {

/// The answer to ListJobs at one moment. It is encoded once, however many ask.
class JobList {
 public:
  JobList(std::vector<JobUsage> jobs, Seconds interval, Time now)
      : jobs_(std::move(jobs)), interval_(interval), made_(now) {}

  /// A report is up to an interval old when the list is made, and the two ages add up.
  bool is_fresh(Time now) const { return now - made_ < interval_ / 2; }
  /// The frames for one owner's jobs, or for all.
  Frames frames(std::optional<uid_t> owner);

 private:
  std::vector<JobUsage> jobs_;
  Seconds interval_;
  Time made_;
  std::map<std::optional<uid_t>, Frames> encoded_;
};

}  // namespace iogate::service
