#pragma once

// Says how much slower some streams are than they usually are. Kinds of job differ tenfold, through
// seeks and caches, so a stream is compared only with its own past and with its own kind.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>

#include "common/state/costs.hpp"
#include "common/util/json.hpp"

namespace iogate::slowdown {

/// Names one step on one node.
using StepId = std::uint64_t;

/// Speeds and shortfalls are natural logarithms here.
class UsualSpeeds {
 public:
  struct Sample {
    StepId step = 0;
    CostKey kind = 0;
    double speed = 0;
    double stream_seconds = 0;
    /// The part of the sample's time in which the step had a stream open.
    double duty = 1;
  };

  /// Beyond this many, the kind that has been seen least lately is forgotten.
  static constexpr std::size_t kMostKinds = 200;

  /// Returns by how much the samples fall short of their usual speeds, and learns from them. There
  /// must be at least one.
  double compare(std::span<const Sample> samples);
  /// Changes what is usual for the running steps, and for the kinds of the latest samples.
  void shift(double change);
  void forget(StepId step) { steps_.erase(step); }
  /// After all streams have closed, the next ones are not taken to be as slow as the last.
  void rest() { shortfall_ = 0; }

  Json save() const;
  void restore(const Json& saved);

 private:
  /// The speeds of its streams on calm storage.
  struct Kind {
    double mean = 0;
    double variance = 0;
    double samples = 0;
    /// The number of the comparison that last had one.
    std::uint64_t seen_in = 0;
  };
  struct Estimate {
    double shortfall = 0;
    double variance = 0;
  };

  std::optional<Estimate> by_own_past(std::span<const Sample> samples) const;
  std::optional<Estimate> by_kind(std::span<const Sample> samples) const;
  double unwatched_part(std::span<const Sample> samples) const;
  void learn(const Sample& sample);

  std::unordered_map<StepId, double> steps_;
  std::unordered_map<CostKey, Kind> kinds_;
  double shortfall_ = 0;
  /// The variance of the error that all of `steps_` have in common.
  double drift_ = 0;
  std::uint64_t comparisons_ = 0;
};

}  // namespace iogate::slowdown
