#pragma once

#include <map>
#include <string>

#include "state/status.hpp"

namespace iogate::ctld {

/// Writes changes of the gate's state to slurmctld's log, at a limited rate.
class StatusLog {
 public:
  void note(const Status& status, Time now);
  /// The next note() logs everything again.
  void forget() { topics_.clear(); }

 private:
  struct Topic {
    std::string said;
    /// The limit is a burst of a few lines and then one per interval.
    Time budget_full_at = Time::min();
  };

  bool is_news(const std::string& topic, const std::string& gist, Time now);

  std::map<std::string, Topic> topics_;
};

}  // namespace iogate::ctld
