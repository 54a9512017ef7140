#pragma once

// What a resource's load leaves room for. The monitor works it out, in room_rules.cpp, and the
// gate, the transfer slots and the brake all enforce that one answer.

#include <optional>
#include <string>
#include <string_view>

#include "common/util/json.hpp"
#include "common/util/time.hpp"

namespace iogate {

enum class LoadState { kUnknown, kUnderused, kNormal, kOverloaded };

std::string_view name_of(LoadState state);
/// kUnknown for any other text.
LoadState load_state_named(std::string_view name);

/// How full a resource was at one reading.
struct Occupancy {
  /// The streams that were open, over those that it serves best.
  double fill = 0;
  /// The streams that may be opened on top of those. It can be negative.
  double room = 0;
  /// The reading does not show what started or ended within this time before it.
  Seconds lag{0};
  /// The streams that it serves best, if they are counted as the brake counts them. It is not
  /// stored.
  std::optional<double> best{};

  bool operator==(const Occupancy&) const = default;
};

/// Controller=auto keeps the streams at the optimum, so readings scatter around it. They are an
/// overload only from this multiple on.
inline constexpr double kOverfull = 1.25;

/// The bounds of Room::file_pace.
inline constexpr double kLeastFilePace = 0.01;
inline constexpr double kMostFilePace = 1000;

/// This much of a slowdown is no noise.
inline constexpr double kClearSlowdown = 1.25;

/// How many times as long as usual an SE's streams take, as its nodes feel it.
struct Slowdowns {
  double data = 1;
  double metadata = 1;
};

Json to_json(const std::optional<Slowdowns>& slowdowns);
std::optional<Slowdowns> slowdowns_from(const Json& json);
/// Such as "look-ups 6 times slower than usual". Empty if neither is clearly slower.
std::string describe(const Slowdowns& slowdowns);

struct Room {
  LoadState state = LoadState::kUnknown;
  std::optional<double> load{};
  /// Set while the load keeps IO-bound jobs from starting, to the threshold that it is over.
  std::optional<double> blocked_from{};
  /// In slots, from Controller=auto or score. 0 lets nothing start.
  std::optional<double> budget{};
  /// Why the controller last changed it.
  std::string budget_reason{};
  /// The latest budget that the controller had. The fallback budget is a part of it.
  std::optional<double> last_budget{};
  std::optional<Occupancy> occupancy{};
  /// A part of Settings::usual_file_rate().
  double file_pace = 1;
  /// The budget is no limit of the resource, but only the next step in finding one. A job then
  /// needs room for one slot, whatever it costs.
  bool is_batch = false;
  /// The cluster's own jobs account for the load, so one user's excess may be its cause.
  bool is_own_load = false;
  /// The load is the slowdown that the nodes feel, and no figure of the site's.
  bool is_felt = false;
};

}  // namespace iogate
