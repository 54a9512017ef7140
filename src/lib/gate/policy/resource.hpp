#pragma once

#include <optional>

#include "common/config/config.hpp"
#include "common/state/override.hpp"
#include "common/state/usage.hpp"

namespace iogate {

/// What the monitor says of a resource. With neither figure, the load is unknown.
struct Signal {
  std::optional<double> load;
  std::optional<double> budget;
  /// A part of Settings::usual_file_rate().
  std::optional<double> file_pace{};
  /// The transfer slots that were held when the load was read.
  double transfers = 0;
  /// Without it, the load says how full the budget is.
  std::optional<Occupancy> occupancy{};
};

/// Controller=auto keeps the streams at the optimum, so readings scatter around it. They are an
/// overload only from this multiple on.
inline constexpr double kOverfull = 1.25;
/// The bounds of Signal::file_pace.
inline constexpr double kLeastFilePace = 0.01;
inline constexpr double kMostFilePace = 1000;

/// What one resource allows at one moment.
struct Limits {
  LoadState state = LoadState::kUnknown;
  Override orders;
  bool load_blocks = false;
  bool fallback = false;
  std::optional<double> load;
  /// The threshold that the load is over: High, or the lower one at which the gate reopens.
  double threshold = 0;
  double budget = 0;
  /// Empty if the load is unknown, or an admin has opened the resource in spite of it.
  std::optional<Occupancy> occupancy;
  /// The slots that may start at once, and the slots per second after that.
  double pace_burst = 0;
  double pace_rate = 0;
  /// Starts per window for one user's jobs that name no file; 0 is no limit.
  double user_burst = 0;
  /// Without iogate_same_file: the jobs that may start on one file at once, and per second.
  double file_burst = 0;
  double file_rate = 0;

  bool operator==(const Limits&) const = default;
};

/// One resource's Low and High, and the state that a load is in between them.
class Thresholds {
 public:
  Thresholds(const Settings& settings, const ResourceConfig& resource);

  double low() const { return low_; }
  double high() const { return high_; }
  /// The load under which an overload is over.
  double reopen() const { return high_ - margin_; }
  /// The state `before` lasts until the load is back over its threshold by a margin.
  /// `estimate` is that of Controller=auto.
  LoadState state_at(double load, LoadState before = LoadState::kUnknown,
                     const std::optional<Occupancy>& estimate = {}) const;

 private:
  double low_;
  double high_;
  double margin_;
};

/// Turns one resource's readings into its state and budget.
class Resource {
 public:
  Resource(const Config& config, ResourceId id);

  void observe(const Signal& signal, Time taken_at);
  void set_override(const Override& order);
  const Limits& limits(Time now) const { return now < stale_at_ ? fresh_ : stale_; }

  double low() const { return thresholds_.low(); }
  double high() const { return thresholds_.high(); }

 private:
  Limits derive(LoadState state) const;
  double fallback_budget() const;
  std::optional<Occupancy> occupancy(double budget) const;

  const Config* config_;
  const ResourceConfig* own_;
  Thresholds thresholds_;
  Seconds reading_interval_;
  Signal signal_;
  std::optional<double> last_budget_;
  Override override_;
  Time stale_at_ = Time::min();
  Limits fresh_;
  Limits stale_;
};

}  // namespace iogate
