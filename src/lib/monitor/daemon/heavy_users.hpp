#pragma once

// Sums the running jobs' streams by user, for the metrics and for IncidentCommand.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/service/messages.hpp"
#include "common/util/detached_threads.hpp"
#include "monitor/publish/incidents.hpp"
#include "monitor/publish/metrics.hpp"

namespace iogate {

class HeavyUsers {
 public:
  explicit HeavyUsers(DetachedThreads threads);

  void update(const std::vector<service::JobUsage>& jobs);
  ByUser streams_on(const std::string& storage, Work work) const;
  /// Gives each SE its heaviest users. The name service may hang, so names are looked up on another
  /// thread, and a user is left out until the name is known.
  void add_to(JobMetrics& metrics);

 private:
  struct Streams {
    double all = 0;
    double metadata = 0;
  };
  struct Names;

  void look_up(std::vector<std::uint32_t> uids) const;

  DetachedThreads threads_;
  std::map<std::string, std::map<std::uint32_t, Streams>> by_storage_;
  std::shared_ptr<Names> names_;
};

}  // namespace iogate
