#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "common/state/costs.hpp"

namespace iogate {

/// How the tags of some jobs compare with their measurements.
enum class TagVerdict { kUntagged, kTooFewJobs, kRight, kTooLow, kTooHigh, kMixed };

inline std::string_view name_of(TagVerdict verdict) {
  constexpr std::array kNames{"untagged", "too_few_jobs", "right", "too_low", "too_high", "mixed"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

/// `errors` are the measured less the declared weights.
inline TagVerdict judge_tags(const std::vector<double>& errors, int min_jobs) {
  if (errors.empty()) return TagVerdict::kUntagged;
  if (std::ssize(errors) < min_jobs) return TagVerdict::kTooFewJobs;
  const auto four_in_five = [&](auto test) {
    return 5 * std::ranges::count_if(errors, test) >= 4 * std::ssize(errors);
  };
  if (four_in_five([](double error) { return error > kTagTolerance; })) return TagVerdict::kTooLow;
  if (four_in_five([](double error) { return error < -kTagTolerance; }))
    return TagVerdict::kTooHigh;
  const bool right = four_in_five([](double error) { return std::abs(error) <= kTagTolerance; });
  return right ? TagVerdict::kRight : TagVerdict::kMixed;
}

}  // namespace iogate
