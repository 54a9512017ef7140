#pragma once

#include <functional>
#include <string>

#include "common/config/config.hpp"
#include "common/util/error.hpp"

namespace iogate {

class StateDirHangs : public Error {
 public:
  using Error::Error;
};

/// How a command touches `path`, which is StateDir or a file in it, without hanging on a dead mount
/// or a FIFO. Returns what `access` returns and passes on its Error; throws StateDirHangs after a
/// few seconds. `access` runs in a child process, so what it changes in memory is lost.
std::string access_state(const Config& config, const std::string& path,
                         const std::function<std::string()>& access);

}  // namespace iogate
