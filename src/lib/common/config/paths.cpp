#include "common/config/paths.hpp"

#include <unistd.h>

#include <cstdlib>

namespace iogate {
namespace {

/// slurmd and sackd keep their copy of the controller's files here.
constexpr std::string_view kConfiglessFolder = "/run/slurm/conf/";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

std::string slurm_conf_path() {
  if (const char* named = secure_getenv("SLURM_CONF")) return named;
  const std::string usual = IOGATE_SLURM_SYSCONFDIR "/slurm.conf";
  const std::string cached = std::string(kConfiglessFolder) + "slurm.conf";
  return !exists(usual) && exists(cached) ? cached : usual;
}

std::string iogate_conf_path(const std::string& slurm_conf) {
  const std::string folder = slurm_conf.substr(0, slurm_conf.rfind('/') + 1);
  const bool is_a_copy = folder == kConfiglessFolder || folder.ends_with("/conf-cache/") ||
                         folder.starts_with("/proc/");
  const std::string beside = folder + "iogate.conf";
  return is_a_copy && !exists(beside) ? IOGATE_SLURM_SYSCONFDIR "/iogate.conf" : beside;
}

}  // namespace iogate
