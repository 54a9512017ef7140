#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/state/snapshot.hpp"
#include "common/state/status.hpp"
#include "monitor/steer/storage_streams.hpp"

namespace iogate {

struct PrestageCount {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
};

/// What the job service sees. Anyone may read metrics, so they name no job.
struct JobMetrics {
  struct Storage {
    int jobs = 0;
    double streams = 0;
    double read_bytes_per_second = 0;
    double write_bytes_per_second = 0;
    service::StorageStreams::Figures steered{};
    /// Streams by name. Empty under PrivateData.
    std::map<std::string, double> heavy_users{};
  };

  bool listening = false;
  std::size_t steps = 0;
  std::uint64_t refusals = 0;
  std::map<std::string, Storage> storage;
};

struct MetricsInput {
  const Config& config;
  const Snapshot& snapshot;
  /// Whether the snapshot reached the disk.
  bool published;
  /// Empty while the gate is not reporting.
  const std::optional<Status>& gate;
  const std::map<std::string, PrestageCount>& prestaged;
  /// Empty without JobService.
  std::optional<JobMetrics> jobs{};
};

/// A page in Prometheus's text format. A figure that is unknown has no sample.
std::string render_metrics(const MetricsInput& input);

}  // namespace iogate
