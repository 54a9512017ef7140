#pragma once

#include <map>
#include <string>

#include "common/util/file.hpp"
#include "common/util/json.hpp"

namespace iogate {

/// The longest file in the state folder that the monitor reads. Other users write there too.
constexpr std::size_t kStateFileLimit = std::size_t{16} << 20;

/// The sole right to write the monitor's files in a state folder.
class StateDir {
 public:
  /// Creates the folder if it is missing. Throws Error if another monitor has it.
  explicit StateDir(std::string path);

  /// Whether `path` leads to this folder, by whatever spelling.
  bool is(const std::string& path) const;
  /// Makes the folder and takes the lock again if either was removed.
  void keep();

  /// What the controllers have learned, by resource. Empty if nothing was saved; throws Error for
  /// a damaged file or a newer format.
  std::map<std::string, Json> load_controllers() const;
  void save_controllers(const std::map<std::string, Json>& states);

 private:
  void acquire();

  std::string path_;
  Descriptor lock_;
  std::string saved_;
};

}  // namespace iogate
