#pragma once

#include <algorithm>
#include <vector>

namespace iogate {

/// The value that `part` of the others lie below, such as 0.5 for the median. Of two middle values
/// it is the upper. There must be at least one.
template <typename Value>
Value quantile(std::vector<Value> values, double part) {
  const auto rank = static_cast<std::ptrdiff_t>(part * static_cast<double>(values.size()));
  const auto found = values.begin() + std::min(rank, std::ssize(values) - 1);
  std::nth_element(values.begin(), found, values.end());
  return *found;
}

}  // namespace iogate
