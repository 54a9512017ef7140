#pragma once

#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/state/snapshot.hpp"
#include "common/state/status.hpp"
#include "monitor/sources/samples.hpp"

namespace iogate {

/// Null if the snapshot has no entry for that resource.
const SnapshotEntry* entry_for(const std::string& name, const Snapshot& snapshot);

/// What the gate last wrote to its status file.
class GateReport {
 public:
  void refresh(const Config& config, Time now);

  /// The file as it is, however old. Empty if it is missing or damaged.
  const std::string& text() const { return text_; }
  /// Empty while the gate is not reporting.
  const std::optional<Status>& status() const { return status_; }
  /// Null then too.
  const ResourceStatus* resource(const std::string& name) const;

  /// The gate's status with the monitor's own readings, or those alone if it is not reporting.
  Status with_readings(const Config& config, const Snapshot& snapshot) const;

 private:
  std::string text_;
  std::optional<Status> status_;
  Freshness freshness_;
};

}  // namespace iogate
