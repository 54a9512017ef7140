#include "sim/model/scenario.hpp"

namespace iogate::sim {

Config default_config() {
  Config config;
  config.resources.resize(1);
  config.resources[0].name = "se1";
  config.resources[0].control.kind = ControllerKind::kAuto;
  config.default_storage = 0;
  return config;
}

}  // namespace iogate::sim
