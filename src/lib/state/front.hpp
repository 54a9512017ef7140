#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// What the gate knows about the front of the queue. It names files, so only the state folder's
/// group may read it.
struct Front {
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

std::string front_path(const std::string& state_dir);
std::string encode_front(const Front& front);
/// Throws Error for a damaged file or a newer format.
Front decode_front(std::string_view text);

}  // namespace iogate
