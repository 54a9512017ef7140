#pragma once

// Has the nodes stand in for a site's monitor that is silent, or that misses an overload which they
// feel. A load over High still holds jobs.

#include <optional>

#include "monitor/control/by_nodes.hpp"

namespace iogate::control {

class Guard {
 public:
  /// `config` must outlive it.
  Guard(const Config& config, ResourceId id);

  /// The room to enforce: `by_site`, which rests on `seen`, or else one that `is_felt`. `felt` is
  /// empty while no node reports.
  Room oversee(Room by_site, RoomEvidence seen, const std::optional<slowdown::Felt>& felt,
               std::optional<Usage> usage, Time now);

  Json save(Time now) const;
  void restore(const Json& saved, Time now);

 private:
  void feel(RoomEvidence seen, const slowdown::Felt& felt, std::optional<Usage> usage, Time now);

  const Config* config_;
  ResourceId id_;
  NodesController controller_;
  std::optional<Time> fed_;
  Advice advice_;
  Room by_nodes_;
  bool is_in_charge_ = false;
  /// Since when the site's figures have shown room on an SE that the nodes find overloaded.
  std::optional<Time> missed_since_;
  Time distrusts_until_ = Time::min();
};

}  // namespace iogate::control
