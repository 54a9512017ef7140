#include "tools/sim/model/scenario.hpp"

namespace iogate::sim {

Config default_config() {
  Config config;
  config.resources.resize(1);
  config.resources[0].name = "se1";
  config.resources[0].control.kind = ControllerKind::kAuto;
  config.default_storage = 0;
  return config;
}

std::vector<Activity> phases_of(const Job& job) {
  if (!job.phases.empty()) return job.phases;
  const Activity& whole = job.activity;
  if (whole.file == 0) return {whole};
  return {{whole.file_read, 1, whole.streams, whole.file, whole.file_read},
          {whole.runtime - whole.file_read, whole.io_share, whole.streams}};
}

}  // namespace iogate::sim
