#pragma once

#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "tools/sim/model/sensor.hpp"
#include "tools/sim/model/storage.hpp"

namespace iogate::sim {

struct Job {
  Seconds submit{0};
  int cpus = 1;
  /// The IO weight in its tag.
  double weight = 0;
  Activity activity;
  std::uint32_t user = 0;
  /// An index into Workload::vos.
  std::uint32_t vo = 0;
  /// Which of the clusters it is submitted to.
  std::uint32_t cluster = 0;
  /// If the job copies and computes in turns, `activity` is only their average.
  std::vector<Activity> phases{};

  double slots() const { return weight * cpus; }
};

/// Its own phases, or else the read of its shared file and the rest.
std::vector<Activity> phases_of(const Job& job);

struct Workload {
  /// In order of submission, which is also the order of priority.
  std::vector<Job> jobs;
  std::vector<std::string> vos{"all"};
};

/// Slurm, as far as it is modelled: one pool of cores, filled in priority order.
struct ClusterSpec {
  int cores = 256;
  /// Clusters of that size that share the storage, each with its own gate and monitor.
  int count = 1;
  /// The time from one scheduling pass to the next, while jobs wait.
  Seconds pass_interval{1};
  /// A started job holds its cores for this long before it does anything.
  Seconds start_delay{0.2};
  /// The mean of a further, random delay. Jobs still reach the storage in the order of their
  /// starts.
  Seconds start_jitter{0};
};

/// One SE, "se1", under Controller=auto, and every other setting at its default.
Config default_config();

/// All that a run depends on.
struct Scenario {
  std::string name;
  Workload workload;
  ClusterSpec cluster;
  StorageSpec storage;
  SensorSpec sensor;
  /// Its first resource is the modelled SE.
  Config config = default_config();
  /// Seeds the monitor's noise.
  std::uint64_t seed = 1;
  /// If not, iogate sees no tags, and its nodes measure the jobs. The peers still know the tags.
  bool has_tags = true;
  /// How much the jobs of one VO differ in the bytes that a stream moves, as Random::factor()'s
  /// sigma.
  double speed_spread = 0;
  /// iogate runs the jobs twice, and the second pass counts.
  bool second_pass = false;

  bool io_bound(const Job& job) const { return job.weight > config.settings.cpu_bound; }
};

}  // namespace iogate::sim
