#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/state/room.hpp"
#include "common/state/usage.hpp"
#include "common/util/json.hpp"
#include "monitor/slowdown/felt.hpp"

namespace iogate {

/// One poll of one resource. What is unknown is empty.
struct Observation {
  std::optional<double> load{};
  /// Bytes per second.
  std::optional<double> throughput{};
  std::optional<double> streams{};
  /// Empty while the gate is not reporting.
  std::optional<Usage> usage{};
  /// Under Monitor=nodes, what the three figures come from.
  std::optional<slowdown::Felt> felt{};
};

struct Advice {
  /// Empty if the controller has nothing to go on, so that the fallback budget applies.
  std::optional<double> budget;
  /// Why the budget last changed, with its numbers.
  std::string reason;
  /// It holds for this reading only.
  std::optional<Occupancy> occupancy{};
  /// For Room::file_pace.
  std::optional<double> file_pace{};
  /// For Room::is_batch.
  bool is_batch = false;
};

/// Estimates a resource's budget. The gate enforces it.
class Controller {
 public:
  virtual ~Controller() = default;
  /// Called once a poll interval.
  virtual Advice update(const Observation& observation, Time now) = 0;
  /// What it has learned, for restore() after a restart.
  virtual Json save() const = 0;
  /// Ignores what it cannot use.
  virtual void restore(const Json& saved) = 0;
};

/// Null for Controller=threshold, whose budget is fixed.
std::unique_ptr<Controller> make_controller(const Config& config, ResourceId resource);

}  // namespace iogate
