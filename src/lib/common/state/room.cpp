#include "common/state/room.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/util/text.hpp"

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

Json to_json(const std::optional<Slowdowns>& slowdowns) {
  if (!slowdowns) return {};
  const auto rounded = [](double factor) { return std::round(factor * 100) / 100; };
  return Json::object(
      {{"data", rounded(slowdowns->data)}, {"metadata", rounded(slowdowns->metadata)}});
}

std::optional<Slowdowns> slowdowns_from(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Slowdowns{json["data"].number().value_or(1), json["metadata"].number().value_or(1)};
}

std::string describe(const Slowdowns& slowdowns) {
  std::vector<std::string> parts;
  for (const auto& [work, factor] :
       {std::pair{"reads and writes", slowdowns.data}, std::pair{"look-ups", slowdowns.metadata}}) {
    if (factor < kClearSlowdown) continue;
    parts.push_back(
        fmt::format("{} {:.{}f} times slower than usual", work, factor, factor < 3 ? 1 : 0));
  }
  return join(parts, ", ");
}

}  // namespace iogate
