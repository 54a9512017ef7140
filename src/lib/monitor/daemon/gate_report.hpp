#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/state/snapshot.hpp"
#include "common/state/status.hpp"
#include "monitor/sources/samples.hpp"
#include "monitor/steer/storage_streams.hpp"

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

  /// What the transfer slots and the brake do on a resource. It has no name if they do not watch
  /// it.
  using Steering = std::function<service::StorageStreams::Figures(const std::string&)>;
  /// For the history: the gate's status with the monitor's own figures, or those alone if the gate
  /// is not reporting.
  Status next_record(const Config& config, const Snapshot& snapshot, const Steering& steering);

 private:
  std::string text_;
  std::optional<Status> status_;
  Freshness freshness_;
  /// Those since the gate began to report.
  std::uint64_t records_ = 0;
};

}  // namespace iogate
