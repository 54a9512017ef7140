#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// The part of the gate's status that names jobs and files. Only the state folder's
/// group may read it.
struct PrivateStatus {
  struct File {
    std::string storage;
    /// The normalised logical name.
    std::string name;
  };
  struct Boost {
    std::uint32_t job = 0;
    int amount = 0;
  };

  /// Files of the first held jobs on each SE that has a PrestageCommand, most urgent first.
  std::vector<File> prestage;
  std::vector<Boost> boosts;
};

std::string private_status_path(const std::string& state_dir);
std::string encode_private_status(const PrivateStatus& status);
/// Throws Error for a damaged file or a newer format.
PrivateStatus decode_private_status(std::string_view text);

}  // namespace iogate
