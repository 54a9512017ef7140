#include "queue/inputs.hpp"

namespace iogate {

AppliedInputs::AppliedInputs(const Config& config)
    : config_(&config), readings_(config.resources.size()), orders_(config.resources.size()) {}

void AppliedInputs::apply(std::shared_ptr<const Inputs> inputs, Gate& gate, WallTime wall) {
  std::fill(orders_.begin(), orders_.end(), nullptr);
  if (inputs != inputs_) {
    std::fill(readings_.begin(), readings_.end(), nullptr);
    inputs_ = std::move(inputs);
    for (const Inputs::Reading& reading : inputs_->readings) {
      const SnapshotEntry& entry = reading.entry;
      const std::optional<ResourceId> id = config_->find_resource(entry.name);
      if (!id) continue;
      readings_[*id] = &reading;
      gate.observe(*id, {entry.load, entry.budget, entry.file_pace}, reading.taken_at);
    }
  }
  for (const Overrides::Entry& entry : overrides().entries) {
    const std::optional<ResourceId> id = config_->find_resource(entry.resource);
    if (id && (!entry.until || wall < *entry.until)) orders_[*id] = &entry;
  }
  for (ResourceId id = 0; id < orders_.size(); ++id) {
    gate.set_override(id, orders_[id] != nullptr ? orders_[id]->order : Override{});
  }
}

}  // namespace iogate
