#include "common/config/locate.hpp"

#include "common/util/file.hpp"

namespace iogate {

Config load_config(const std::string& path, const Settings& settings) {
  return read_config(read_file(path, kMaxConfigBytes), path, settings);
}

}  // namespace iogate
