#pragma once

// Takes the steps' reports from the job service's thread to the monitor's, which keeps the record.

#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "common/service/messages.hpp"

namespace iogate::service {

/// Any thread may call it.
class ReportInbox {
 public:
  struct Arrival {
    StepUsage report;
    WallTime time;
  };

  /// Reports are totals, so one that is still here gives way to a later one of its step.
  void add(const StepUsage& report, WallTime now) {
    const std::lock_guard lock(mutex_);
    const Key key{report.job, report.step, report.node, report.began};
    if (const auto found = places_.find(key); found != places_.end()) {
      Arrival& earlier = arrivals_[found->second];
      if (!earlier.report.last && earlier.report.wall <= report.wall) earlier = {report, now};
    } else if (arrivals_.size() < kMostSteps) {
      places_.emplace(key, arrivals_.size());
      arrivals_.push_back({report, now});
    }
  }

  std::vector<Arrival> take() {
    const std::lock_guard lock(mutex_);
    places_.clear();
    return std::exchange(arrivals_, {});
  }

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::string, WallTime>;

  /// It fills only while StateDir hangs.
  static constexpr std::size_t kMostSteps = 500'000;

  std::mutex mutex_;
  std::map<Key, std::size_t> places_;
  std::vector<Arrival> arrivals_;
};

}  // namespace iogate::service
