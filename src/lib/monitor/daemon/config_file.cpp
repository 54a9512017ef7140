#include "monitor/daemon/config_file.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/config/locate.hpp"
#include "common/service/slurm_access.hpp"
#include "monitor/daemon/state_dir.hpp"

namespace iogate {

Config ConfigFile::load() {
  loaded_ = fingerprint();
  return load_site_config(path_);
}

bool ConfigFile::changed() {
  const Fingerprint before = std::exchange(seen_, fingerprint());
  return seen_ == before && seen_ != loaded_;
}

ConfigFile::Fingerprint ConfigFile::fingerprint() const {
  try {
    const Settings settings = load_site_config(path_).settings;
    const service::SlurmAccess access = service::slurm_access();
    return {settings, fmt::format("{} {} {} {} {}", access.munge_socket, access.slurm_user,
                                  access.private_jobs, access.private_usage,
                                  read_file(path_.value_or(iogate_conf_path()), kStateFileLimit))};
  } catch (const std::exception& error) {
    return {{}, error.what()};
  }
}

}  // namespace iogate
