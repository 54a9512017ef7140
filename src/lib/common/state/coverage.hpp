#pragma once

// Whether the nodes measure all that they should. The monitor finds out, and the status shows it.

#include <string>
#include <vector>

#include "common/util/json.hpp"

namespace iogate {

struct Coverage {
  /// The nodes whose latest job has been measured, and those whose latest has not.
  int reporting = 0;
  int silent = 0;
  /// The first few of the silent ones, and why they may be.
  std::vector<std::string> silent_names{};
  std::string cause{};
  /// Network mounts that jobs use, and that no SE names.
  std::vector<std::string> unnamed_mounts{};
};

Json to_json(const Coverage& coverage);
Coverage coverage_from(const Json& json);
/// Such as "12 nodes report".
std::string describe(const Coverage& coverage);
std::vector<std::string> warnings_of(const Coverage& coverage);

}  // namespace iogate
