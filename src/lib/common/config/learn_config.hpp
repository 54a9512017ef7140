#pragma once

#include "common/config/record.hpp"

namespace iogate {

/// Which jobs take a learned weight.
enum class Learn { kNo, kUntagged, kCorrect };

/// How measured jobs change the weights of later ones.
struct LearnConfig {
  Learn mode = Learn::kUntagged;
  /// The jobs that one user must have run in a class before its cost lasts.
  int min_jobs = 3;
  /// A shorter job can only raise the cost of its class, unless such jobs are usual there.
  Seconds min_time{2};
  Seconds max_age = std::chrono::days(30);
  /// Bytes per second of one stream from healthy storage. It weighs imported jobs that have no
  /// streams.
  double stream_rate = 50e6;
};

/// The jobs of one user and class that are remembered.
inline constexpr int kJobsPerClass = 10;

LearnConfig read_learn_config(Record& globals);

}  // namespace iogate
