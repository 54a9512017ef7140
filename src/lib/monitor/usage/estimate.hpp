#pragma once

#include <optional>
#include <vector>

#include "common/config/config.hpp"
#include "monitor/usage/store.hpp"

namespace iogate {

/// The streams that a job kept busy or waiting on SEs, averaged over its life. Empty for a record
/// of an earlier release.
std::optional<double> mean_streams(const Measurement& used);

/// How IO-bound a job was, from 0 to 1: its streams for each CPU, so that weight times CPUs is
/// again its streams. A record without streams is weighed by its bytes, as the release that made it
/// did.
double measured_weight(const MeasuredJob& job, const Config& config);

/// A tag and a measurement that are further apart than this disagree.
inline constexpr double kTagTolerance = 0.3;

/// How the tags of a class compare with its measurements.
enum class TagVerdict { kUntagged, kTooFewJobs, kRight, kTooLow, kTooHigh, kMixed };
std::string_view name_of(TagVerdict verdict);

/// What some jobs say about their class. Jobs shorter than LearnMinTime are left out.
struct Estimate {
  int jobs = 0;
  /// Medians, of all the jobs and of the tagged ones.
  std::optional<double> measured;
  std::optional<double> declared;
  TagVerdict tags = TagVerdict::kUntagged;
  /// As `measured`, but it can be over 1.
  std::optional<double> slots_per_cpu{};
};

Estimate estimate(const std::vector<MeasuredJob>& jobs, const Config& config);

/// The lower of two middle values: it takes a majority to make a class heavy.
std::optional<double> median(std::vector<double> values);

}  // namespace iogate
