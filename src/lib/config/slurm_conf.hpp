#pragma once

#include <map>
#include <string>

#include "config/settings.hpp"

namespace iogate {

/// The keys of a slurm.conf and the files that it includes, for commands outside slurmctld.
class SlurmConf {
 public:
  struct Value {
    std::string text;
    /// "file:line"
    std::string origin;
  };

  explicit SlurmConf(const std::string& path);

  /// The last value of a key, as in Slurm. The text is empty if the key is absent.
  Value get(std::string_view key) const;
  Settings settings() const;
  /// Slurm looks for a relative path in the folder of slurm.conf.
  std::string beside(const std::string& path) const;

 private:
  void read(const std::string& path, int depth);
  void read_line(std::string_view line, const std::string& origin, int depth);

  std::string path_;
  std::map<std::string, Value> values_;
};

}  // namespace iogate
