#pragma once

#include <string>

#include "common/util/file.hpp"
#include "monitor/usage/store.hpp"

namespace iogate {

std::string usage_path(const std::string& state_dir);

/// An absent file is an empty store. Throws Error, naming the path, for any other failure.
UsageStore load_usage(const std::string& path);

/// The store on disk, for its writer. An admin may remove it, and the other controller replace it.
class StoreFile {
 public:
  /// Returns whether the file at `path` is another than the one last seen or saved.
  bool follow(const std::string& path);
  UsageStore load() const { return load_usage(path_); }
  /// A crash or a power cut leaves the old file or the new one.
  void save(const UsageStore& store);
  /// Moves an unreadable file out of the way. Returns words that say where it is.
  std::string set_aside();

 private:
  std::string path_;
  FileStamp stamp_;
};

}  // namespace iogate
