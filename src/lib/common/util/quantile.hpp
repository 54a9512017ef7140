#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace iogate {

/// The least of the values that `part` of them do not pass, such as 0.5 for the median. Of two
/// middle values it is the lower. There must be at least one.
template <typename Value, typename Figure = std::identity>
Value quantile(std::vector<Value> values, double part, Figure figure = {}) {
  const double rank = std::ceil(part * static_cast<double>(values.size()) - 1e-9);
  const auto found = values.begin() + std::max(std::lround(rank) - 1, 0L);
  std::ranges::nth_element(values, found, {}, figure);
  return *found;
}

}  // namespace iogate
