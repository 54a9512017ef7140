#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/config/settings.hpp"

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
  /// From the output of "scontrol show config".
  static SlurmConf from_controller(std::string_view shown);

  /// The last value of a key, as in Slurm. The text is empty if the key is absent.
  Value get(std::string_view key) const;
  /// Every value that the key is given, in order.
  std::vector<Value> all(std::string_view key) const;
  /// The hosts that may run slurmctld, with the primary first.
  std::vector<std::string> controllers() const;
  const std::string& path() const { return path_; }
  Settings settings() const;
  /// Slurm looks for a relative path in the folder of slurm.conf.
  std::string beside(const std::string& path) const;

 private:
  SlurmConf() = default;
  void read(const std::string& path, int depth);
  void read_line(std::string_view line, const std::string& origin, int depth);

  std::string path_;
  std::map<std::string, std::vector<Value>> values_;
};

}  // namespace iogate
