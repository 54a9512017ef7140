#include "config/locate.hpp"

#include <cstdlib>

#include "util/file.hpp"

namespace iogate {

std::string slurm_conf_path() {
  const char* path = secure_getenv("SLURM_CONF");
  return path != nullptr ? path : IOGATE_SLURM_SYSCONFDIR "/slurm.conf";
}

std::string iogate_conf_path(const std::string& slurm_conf) {
  return slurm_conf.substr(0, slurm_conf.rfind('/') + 1) + "iogate.conf";
}

Config load_config(const std::string& path, const Settings& settings) {
  return read_config(read_file(path, kMaxConfigBytes), path, settings);
}

}  // namespace iogate
