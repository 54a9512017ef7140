#pragma once

#include <vector>

#include "config/record.hpp"

namespace iogate {

enum class ControllerKind { kThreshold, kAuto, kScore };

/// How one resource's budget is set.
struct ControlConfig {
  ControllerKind kind = ControllerKind::kThreshold;
  /// Exit codes by which a job says that the storage failed it.
  std::vector<int> failure_codes;
};

ControlConfig read_control_config(Record& line);

}  // namespace iogate
