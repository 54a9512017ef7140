#pragma once

#include <memory>
#include <optional>

#include "control/controller.hpp"
#include "monitor/sources/source_set.hpp"
#include "state/snapshot.hpp"
#include "util/log.hpp"

namespace iogate {

/// Turns one resource's readings and its controller's advice into its snapshot entry.
class ResourceMonitor {
 public:
  /// Takes over from `previous` the pollers whose settings are the same.
  ResourceMonitor(std::shared_ptr<const Config> config, ResourceId resource,
                  const DetachedThreads& threads, const ResourceMonitor* previous);

  const ResourceConfig& resource() const { return config_->resources[resource_]; }
  /// Null under Controller=threshold.
  Controller* controller() const { return controller_.get(); }

  /// Empty until the first reading. `usage` is empty while the gate is not reporting.
  std::optional<SnapshotEntry> update(const std::optional<Usage>& usage, Time now, Log& log);

 private:
  bool controller_is_due(const Reading& reading, Time now) const;
  void advise(const Observation& observation, Time now, Log& log);
  void log_state(const Figures& figures, Time now, Log& log);

  std::shared_ptr<const Config> config_;
  ResourceId resource_;
  std::optional<SourceSet> sources_;
  std::unique_ptr<Controller> controller_;
  LoadState state_ = LoadState::kUnknown;
  Advice advice_;
  std::optional<Time> advised_;
};

}  // namespace iogate
