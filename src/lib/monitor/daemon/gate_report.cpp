#include "monitor/daemon/gate_report.hpp"

#include <algorithm>

#include "monitor/daemon/state_dir.hpp"
#include "util/error.hpp"

namespace iogate {
namespace {

Status silent_gate(const Config& config) {
  Status status;
  status.mode = config.settings.mode;
  status.problem = "the gate is not reporting";
  for (const ResourceConfig& resource : config.resources) {
    ResourceStatus& entry = status.resources.emplace_back();
    entry.name = resource.name;
    entry.is_storage = resource.is_storage();
    entry.low = resource.low.value_or(config.settings.low);
    entry.high = resource.high.value_or(config.settings.high);
  }
  return status;
}

LoadState state_at(double load, const ResourceStatus& resource) {
  if (load >= resource.high) return LoadState::kOverloaded;
  return load < resource.low ? LoadState::kUnderused : LoadState::kNormal;
}

}  // namespace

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

std::optional<Usage> GateReport::usage(const std::string& resource) const {
  if (!status_) return std::nullopt;
  for (const ResourceStatus& entry : status_->resources) {
    if (entry.name == resource) return entry.usage;
  }
  return std::nullopt;
}

Status GateReport::with_readings(const Config& config, const Snapshot& snapshot) const {
  Status status = status_ ? *status_ : silent_gate(config);
  status.time = wall_now();
  for (ResourceStatus& resource : status.resources) {
    const auto entry = std::find_if(snapshot.begin(), snapshot.end(), [&](const auto& candidate) {
      return candidate.name == resource.name;
    });
    if (entry == snapshot.end()) continue;
    resource.load = entry->load;
    resource.throughput = entry->throughput;
    resource.streams = entry->streams;
    if (!status_ && resource.load) resource.state = state_at(*resource.load, resource);
  }
  return status;
}

}  // namespace iogate
