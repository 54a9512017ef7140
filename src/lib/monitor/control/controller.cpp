#include "monitor/control/controller.hpp"

#include "monitor/control/auto.hpp"
#include "monitor/control/by_nodes.hpp"
#include "monitor/control/score.hpp"

namespace iogate {

std::unique_ptr<Controller> make_controller(const Config& config, ResourceId resource) {
  const ResourceConfig& own = config.resources.at(resource);
  switch (own.control.kind) {
    case ControllerKind::kAuto:
      if (own.monitor.is_nodes()) return std::make_unique<control::NodesController>(config, own);
      return std::make_unique<control::AutoController>(config, own);
    case ControllerKind::kScore:
      return std::make_unique<ScoreController>(own.control.score, own.slots);
    case ControllerKind::kThreshold:
      break;
  }
  return nullptr;
}

}  // namespace iogate
