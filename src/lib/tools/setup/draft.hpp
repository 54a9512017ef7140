#pragma once

// Changes to several files, kept in memory until all of them are written together.

#include <sys/types.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tools/setup/lines.hpp"

namespace iogate::setup {

/// The absolute path without symbolic links. The file need not exist.
std::string real_path(const std::string& path);

/// The files that a shell pattern matches, in the order in which Slurm includes them.
std::vector<std::string> matching_paths(const std::string& pattern);

class Draft {
 public:
  struct File {
    /// From real_path(), so that a link stays a link.
    std::string path;
    /// Empty if the file is absent.
    std::optional<std::string> before;
    std::optional<std::string> after;
    /// For a file that is created.
    mode_t mode = 0644;
  };

  /// Reads the file at first use. The reference stays valid.
  File& file(const std::string& path);
  /// None for an absent file.
  std::vector<Line> lines(const std::string& path);
  void set_lines(const std::string& path, const std::vector<Line>& lines);

  std::vector<File> changes() const;
  /// The changes as a unified diff, with absolute paths.
  std::string diff() const;
  /// Writes every change, and keeps each file's owner, mode and ACL. If it throws, the files are
  /// as they were.
  void commit() const;

 private:
  std::deque<File> files_;
};

}  // namespace iogate::setup
