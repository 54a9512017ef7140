#pragma once

// A Room in the form in which it is enforced. Two things are added to it that must work with no
// monitor: what iogate.conf fixes, and what an admin has ordered.

#include <optional>
#include <vector>

#include "common/config/thresholds.hpp"
#include "common/state/override.hpp"
#include "common/state/room.hpp"

namespace iogate {

/// What one resource allows at one moment.
struct Limits {
  LoadState state = LoadState::kUnknown;
  Override orders;
  /// As in the Room, but empty if an admin has opened the resource in spite of its load.
  std::optional<double> blocked_from;
  std::optional<Occupancy> occupancy;
  std::optional<double> load;
  double budget = 0;
  /// The budget is that for an unknown load.
  bool fallback = false;
  /// These three are as in the Room.
  bool is_batch = false;
  bool is_own_load = false;
  bool is_felt = false;
  /// The slots that may start at once, and the slots per second after that.
  double pace_burst = 0;
  double pace_rate = 0;
  /// Starts per window for one user's jobs that name no file; 0 is no limit.
  double user_burst = 0;
  /// Without iogate_same_file: the jobs that may start on one file at once, and per second.
  double file_burst = 0;
  double file_rate = 0;

  bool load_blocks() const { return blocked_from.has_value(); }
  bool operator==(const Limits&) const = default;
};

Limits limits_of(const Config& config, ResourceId id, const Room& room, const Override& orders);

/// The limits of one resource over time. A Room stands for StaleAfter.
class Resource {
 public:
  Resource(const Config& config, ResourceId id);

  void observe(const Room& room, Time taken_at);
  void set_override(const Override& orders);

  const Limits& limits(Time now) const { return now < stale_at_ ? fresh_ : stale_; }
  double low() const { return thresholds_.low; }
  double high() const { return thresholds_.high; }

 private:
  const Config* config_;
  ResourceId id_;
  Thresholds thresholds_;
  Room room_;
  Time stale_at_ = Time::min();
  Limits fresh_;
  Limits stale_;
};

/// One for each of the configuration's, which must outlive them.
std::vector<Resource> resources_of(const Config& config);

}  // namespace iogate
