#include "common/state/inputs.hpp"

#include <algorithm>

namespace iogate {

AppliedInputs::AppliedInputs(const Config& config)
    : config_(&config), readings_(config.resources.size()) {}

bool AppliedInputs::apply(std::shared_ptr<const Inputs> inputs, std::vector<Resource>& resources,
                          WallTime wall) {
  const bool is_new = inputs != inputs_;
  if (is_new) {
    std::fill(readings_.begin(), readings_.end(), nullptr);
    inputs_ = std::move(inputs);
    for (const Inputs::Reading& reading : inputs_->readings) {
      const std::optional<ResourceId> id = config_->find_resource(reading.entry.name);
      if (!id) continue;
      readings_[*id] = &reading;
      resources[*id].observe(reading.entry.room, reading.taken_at);
    }
  }
  const std::vector<Override> orders = overrides().by_resource(*config_, wall);
  for (ResourceId id = 0; id < orders.size(); ++id) resources[id].set_override(orders[id]);
  return is_new;
}

}  // namespace iogate
