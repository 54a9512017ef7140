#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/state/snapshot.hpp"
#include "common/util/log.hpp"
#include "monitor/control/guard.hpp"
#include "monitor/daemon/last_good.hpp"
#include "monitor/slowdown/nodes_view.hpp"
#include "monitor/sources/source_set.hpp"

namespace iogate {

/// Turns one resource's readings and its controller's advice into its snapshot entry.
class ResourceMonitor {
 public:
  /// Takes over from `previous` its last good figures, its advice, and the pollers whose settings
  /// are the same. `nodes` must outlive it.
  ResourceMonitor(std::shared_ptr<const Config> config, ResourceId resource,
                  const slowdown::NodesView& nodes, const DetachedThreads& threads,
                  const ResourceMonitor* previous);

  /// Takes over the figures and the advice that an earlier process published, with their age.
  void inherit(const SnapshotEntry& entry, Time now);

  ResourceId id() const { return resource_; }
  const ResourceConfig& resource() const { return config_->resources[resource_]; }
  /// Adds what it has learned to the states of controllers.json, or takes it from them.
  void save(std::map<std::string, Json>& states) const;
  void restore(const std::map<std::string, Json>& states);

  /// The latest poll. Empty until every source has answered or failed once.
  std::optional<Reading> read(Time now) const;
  /// `usage` is empty while the gate is not reporting. `known` lacks only the load and the advice.
  SnapshotEntry update(const Reading& polled, const std::optional<Usage>& usage, RoomEvidence known,
                       Time now, Log& log);
  /// When the entry that update() last returned becomes stale.
  Time stale_at() const { return stale_at_; }

 private:
  /// The last reading that the controller was given.
  struct Fed {
    Time taken;
    Time given;
  };

  /// Controller=auto works from throughput and streams too. The others need the load.
  bool is_auto() const { return resource().control.kind == ControllerKind::kAuto; }
  LastGood::Rules rules() const { return {config_->stale_after, is_auto()}; }
  Reading read_nodes(Time now) const;
  void ask_guard(SnapshotEntry& entry, RoomEvidence known, const std::optional<Usage>& usage,
                 Time now);
  bool is_unknown(const Figures& figures) const;
  void step_controller(const LastGood::Result& current, const std::optional<Usage>& usage, Time now,
                       Log& log);
  Advice ask_controller(const Observation& observation, Time now, Log& log);
  void adopt(Advice advice, const Figures& figures);
  void log_state(const LastGood::Result& current, Time now, Log& log);

  std::shared_ptr<const Config> config_;
  ResourceId resource_;
  const slowdown::NodesView* nodes_;
  /// When the gate last had no running job here, so that no report was to be expected.
  Time idle_at_ = steady_now();
  std::optional<SourceSet> sources_;
  LastGood last_good_;
  Time stale_at_;
  Room room_;
  /// Null under Controller=threshold.
  std::unique_ptr<Controller> controller_;
  std::optional<control::Guard> guard_;
  bool is_guarded_ = false;
  Advice advice_;
  std::optional<double> logged_budget_;
  std::optional<Time> asked_;
  std::optional<Fed> fed_;
};

}  // namespace iogate
