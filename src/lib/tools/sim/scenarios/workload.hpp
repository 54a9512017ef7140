#pragma once

#include <string>
#include <vector>

#include "tools/sim/model/random.hpp"
#include "tools/sim/model/scenario.hpp"

namespace iogate::sim {

/// Jobs of one kind, from one VO.
struct JobKind {
  std::string vo = "analysis";
  int count = 0;
  int cpus = 1;
  /// The mean, on idle storage.
  Seconds runtime{300};
  /// The standard deviation of the logarithm of the run time.
  double spread = 0.3;
  /// The weight in their tags.
  double weight = 1;
  /// Their true demand over what the tags say.
  double tag_error = 1;
  /// How far each job's own error strays from that, as for `spread`.
  double tag_spread = 0;
  /// So many jobs of one user follow each other in the queue.
  int batch = 1;
  /// If not 0, each batch starts by reading one shared file for this long.
  Seconds file_read{0};
  std::uint32_t cluster = 0;
  /// The batches are submitted evenly at random over this time.
  Seconds from{0};
  Seconds until{0};
  /// If not 0, the job runs so many payloads in turn. Each copies its input, computes, and copies
  /// its output, and the copies together take the job's true weight of its time.
  int payloads = 0;
  /// The part of the copying that is input.
  double input_share = 0.75;
};

/// What a job with `cpus` cores does if its true IO weight is `weight`, which may pass 1.
Activity activity_of(Seconds runtime, int cpus, double weight);

/// Shuffles the batches of all kinds into one queue.
Workload generate(const std::vector<JobKind>& kinds, Random& random);

}  // namespace iogate::sim
