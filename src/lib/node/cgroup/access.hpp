#pragma once

// All that iogate does with cgroups, v1 or v2. It is built on libcgroup or, with
// --without-libcgroup, on the files.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace iogate::cgroups {

/// Each leads to one hierarchy. libcgroup finds that of v2 only if it has a controller.
std::vector<std::string> mounted_controllers();

struct Group {
  /// One of mounted_controllers().
  std::string controller;
  std::string path;

  /// Empty if the controller is not mounted.
  std::optional<std::string> folder() const;
  /// Empty if the file is missing or has no line.
  std::optional<std::string> read(const std::string& file) const;

  // These return whether they worked.
  bool write(const std::string& file, const std::string& value) const;
  /// Under v2 this also enables the controller for a group that is already there.
  bool create() const;
  bool attach(pid_t task) const;
  /// Any process that is left moves to the parent.
  bool remove() const;
};

}  // namespace iogate::cgroups
