#include "monitor/daemon/gate_report.hpp"

#include <algorithm>

#include "common/config/thresholds.hpp"
#include "common/util/error.hpp"
#include "monitor/daemon/state_dir.hpp"

namespace iogate {
namespace {

/// The accounts' counters are most of a record, and would crowd out older records.
constexpr int kRecordsPerAccounts = 12;

Status silent_gate(const Config& config, const Snapshot& snapshot) {
  Status status;
  status.mode = config.settings.mode;
  status.problem = "the gate is not reporting";
  for (const ResourceConfig& own : config.resources) {
    const Thresholds thresholds = thresholds_of(config.settings, own);
    ResourceStatus& resource = status.resources.emplace_back();
    resource.name = own.name;
    resource.is_storage = own.is_storage();
    resource.low = thresholds.low;
    resource.high = thresholds.high;
    const SnapshotEntry* entry = entry_for(own.name, snapshot);
    if (entry != nullptr) resource.state = entry->room.state;
  }
  return status;
}

}  // namespace

const SnapshotEntry* entry_for(const std::string& name, const Snapshot& snapshot) {
  const auto entry = std::find_if(snapshot.begin(), snapshot.end(),
                                  [&](const SnapshotEntry& other) { return other.name == name; });
  return entry != snapshot.end() ? &*entry : nullptr;
}

void GateReport::refresh(const Config& config, Time now) {
  try {
    text_ = read_file(status_path(config.state_dir), kStateFileLimit);
    Status status = decode_status(text_);
    status_.reset();
    if (now - freshness_.written(status.time, now, wall_now()) <= config.stale_after) {
      status_ = std::move(status);
    }
  } catch (const Error&) {
    text_.clear();
    status_.reset();
  }
}

const ResourceStatus* GateReport::resource(const std::string& name) const {
  if (!status_) return nullptr;
  const auto found = std::ranges::find(status_->resources, name, &ResourceStatus::name);
  return found != status_->resources.end() ? &*found : nullptr;
}

Status GateReport::next_record(const Config& config, const Snapshot& snapshot,
                               const Steering& steering) {
  Status status = status_ ? *status_ : silent_gate(config, snapshot);
  status.time = wall_now();
  if (!status_) {
    records_ = 0;
  } else if (records_++ % kRecordsPerAccounts != 0) {
    status.accounts.clear();
  } else if (status.accounts.empty()) {
    // A reader must know that the counters stood at 0, or it would miss the first starts.
    status.accounts.emplace_back();
  }
  for (ResourceStatus& resource : status.resources) {
    if (const auto figures = steering(resource.name); !figures.name.empty()) {
      resource.steered = {.transfers_held = figures.recently_held,
                          .paused_for = figures.paused_for,
                          .would_pause_for = figures.would_pause_for,
                          .waited_for = figures.waited_for};
    }
    const SnapshotEntry* entry = entry_for(resource.name, snapshot);
    if (entry == nullptr) continue;
    resource.load = entry->room.load;
    resource.throughput = entry->throughput;
    resource.streams = entry->streams;
    resource.slowdowns = entry->slowdowns;
  }
  return status;
}

}  // namespace iogate
