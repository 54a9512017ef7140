#pragma once

#include <optional>
#include <string>

#include "common/config/config.hpp"

namespace iogate {

/// iogate.conf, and what the monitor uses of slurm.conf, as they change on disk.
class ConfigFile {
 public:
  explicit ConfigFile(std::optional<std::string> path) : path_(std::move(path)) {}

  /// Throws Error with file, line and cause.
  Config load();
  /// Whether they differ from what was last loaded and were the same at the previous call, so that
  /// a file is not read while an editor is half way through writing it.
  bool changed();

 private:
  using Fingerprint = std::pair<Settings, std::string>;

  Fingerprint fingerprint() const;

  std::optional<std::string> path_;
  Fingerprint loaded_;
  Fingerprint seen_;
};

}  // namespace iogate
