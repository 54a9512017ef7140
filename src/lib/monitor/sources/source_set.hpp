#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/config/config.hpp"
#include "monitor/sources/poller.hpp"

namespace iogate {

/// Whether the resource has a monitor, or a controller that cannot work without one.
bool needs_sources(const ResourceConfig& resource);

/// Polls all sources of one monitored resource.
class SourceSet {
 public:
  /// Shares the pollers of `previous` whose settings are the same, with their counters' samples.
  SourceSet(const Config& config, const ResourceConfig& resource, const DetachedThreads& threads,
            const SourceSet* previous = nullptr);

  /// Scaled, and as old as its oldest part. Empty until the first answers are in.
  std::optional<Reading> read(Time now) const;

 private:
  MonitorConfig config_;
  double high_;
  bool needs_load_;
  std::vector<std::shared_ptr<Poller>> pollers_;
};

}  // namespace iogate
