#pragma once

#include <optional>
#include <vector>

#include "common/config/record.hpp"

namespace iogate {

enum class ControllerKind { kThreshold, kAuto, kScore };

/// The parameters of Controller=score.
struct ScoreConfig {
  /// Slots per unit of score.
  double throttle = 0.2;
  double initial_raw = 0;
  /// Without a ceiling, a long good record would hide any run of failures.
  double max_raw = 250;
  /// The least budget while the SE is in good standing.
  double fill_to = 0;
};

/// How one resource's budget is set.
struct ControlConfig {
  ControllerKind kind = ControllerKind::kThreshold;
  /// Exit codes by which a job says that the storage failed it.
  std::vector<int> failure_codes;
  /// Controller=auto starts here if it has learned nothing yet.
  double initial_slots = 4;
  /// Controller=auto never goes lower.
  double min_slots = 1;
  ScoreConfig score;
};

ControlConfig read_control_config(Record& line);

}  // namespace iogate
