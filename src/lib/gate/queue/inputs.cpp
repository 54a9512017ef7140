#include "gate/queue/inputs.hpp"

namespace iogate {
namespace {

std::vector<double> transfers_by_resource(const Inputs& inputs, const Config& config,
                                          WallTime wall) {
  std::vector<double> transfers(config.resources.size());
  if (!inputs.measurements || inputs.measurements->live.time + config.stale_after < wall)
    return transfers;
  for (const LiveJobs::Storage& storage : inputs.measurements->live.storage) {
    if (storage.transfers == 0) continue;
    if (const auto id = config.find_resource(storage.name)) transfers[*id] = storage.transfers;
  }
  return transfers;
}

}  // namespace

AppliedInputs::AppliedInputs(const Config& config)
    : config_(&config), readings_(config.resources.size()) {}

bool AppliedInputs::apply(std::shared_ptr<const Inputs> inputs, Gate& gate, WallTime wall) {
  const bool is_new = inputs != inputs_;
  if (is_new) {
    std::fill(readings_.begin(), readings_.end(), nullptr);
    inputs_ = std::move(inputs);
    const std::vector<double> transfers = transfers_by_resource(*inputs_, *config_, wall);
    for (const Inputs::Reading& reading : inputs_->readings) {
      const SnapshotEntry& entry = reading.entry;
      const std::optional<ResourceId> id = config_->find_resource(entry.name);
      if (!id) continue;
      readings_[*id] = &reading;
      gate.observe(*id,
                   {entry.load, entry.budget, entry.file_pace, transfers[*id], entry.occupancy},
                   reading.taken_at);
    }
  }
  std::vector<Override> orders(readings_.size());
  for (const Overrides::Entry& entry : overrides().entries) {
    if (const std::optional<ResourceId> id = config_->find_resource(entry.resource))
      entry.apply(orders[*id], wall);
  }
  for (ResourceId id = 0; id < orders.size(); ++id) gate.set_override(id, orders[id]);
  return is_new;
}

}  // namespace iogate
