#include "common/state/room.hpp"

#include <algorithm>
#include <array>

namespace iogate {
namespace {

constexpr std::array<std::string_view, 4> kStates{"unknown", "underused", "normal", "overloaded"};

}  // namespace

std::string_view name_of(LoadState state) { return kStates.at(static_cast<std::size_t>(state)); }

LoadState load_state_named(std::string_view name) {
  const auto* found = std::ranges::find(kStates, name);
  return found != kStates.end() ? static_cast<LoadState>(found - kStates.begin())
                                : LoadState::kUnknown;
}

}  // namespace iogate
