#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/util/json.hpp"
#include "common/util/time.hpp"

namespace iogate::sim {

/// The state at one poll, summed over the clusters. It is the truth, free of lag and noise.
struct Sample {
  Seconds time{0};
  /// Open streams over the optimum of the moment.
  double load = 0;
  double streams = 0;
  /// Bytes per second since the last sample.
  double throughput = 0;
  std::optional<double> budget;
  double slots_used = 0;
  /// IO-bound jobs.
  int running = 0;
  /// Waiting jobs that need admission.
  int held = 0;
  int busy_cores = 0;
};

struct Waits {
  std::string vo;
  std::size_t jobs = 0;
  Seconds mean{0};
  Seconds median{0};
  Seconds p95{0};
  Seconds longest{0};
};

/// How one contender fared in one scenario.
struct Result {
  std::string name;
  /// The count that the licence contender used.
  std::optional<double> licences;
  /// The length of the server's queue, for that contender.
  std::optional<double> queue_length;
  Seconds makespan{0};
  /// The jobs' core-seconds on idle storage, per second of makespan: the cores' worth of work.
  double throughput = 0;
  /// That, as a part of all cores.
  double cpu_use = 0;
  /// The part of all cores that jobs held, working or not.
  double cpu_allocated = 0;
  /// See Storage::overloaded().
  Seconds overloaded{0};
  Waits waits;
  std::vector<Waits> vo_waits;
  /// Each cluster's part of the slots in use while all of them had gated jobs waiting.
  std::vector<double> cluster_shares;
  /// At most kMostSamples, evenly spaced while jobs are present.
  std::vector<Sample> series;

  static constexpr std::size_t kMostSamples = 1000;
};

/// `waits` must not be empty.
Waits summarise_waits(std::string vo, std::vector<Seconds> waits);

Json to_json(const Result& result);

}  // namespace iogate::sim
