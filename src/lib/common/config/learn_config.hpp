#pragma once

#include "common/config/record.hpp"

namespace iogate {

/// Which jobs take a learned weight.
enum class Learn { kNo, kUntagged, kCorrect };

/// How measured jobs change the weights of later ones.
struct LearnConfig {
  Learn mode = Learn::kUntagged;
  /// The jobs that one user must have run in a class before they count.
  int min_jobs = 3;
  /// Shorter jobs teach nothing: they are mostly start-up, or failures.
  Seconds min_time{2};
  Seconds max_age = std::chrono::days(30);
  /// Bytes per second of one stream from healthy storage. It turns bytes into time spent on IO.
  double stream_rate = 50e6;
};

/// The jobs of one user and class that are remembered.
inline constexpr int kJobsPerClass = 10;

LearnConfig read_learn_config(Record& globals);

}  // namespace iogate
