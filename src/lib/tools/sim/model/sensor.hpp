#pragma once

#include <deque>

#include "monitor/control/controller.hpp"
#include "tools/sim/model/random.hpp"
#include "tools/sim/model/storage.hpp"

namespace iogate::sim {

enum class LoadFigure {
  kNone,
  /// Open streams over the optimum of the moment.
  kExact,
  /// Open streams over the optimum at full capacity, so it misses a change of capacity.
  kFixed,
};

/// What a site's monitor tells of the storage, and how badly.
struct SensorSpec {
  LoadFigure load = LoadFigure::kExact;
  /// Multiplies the load.
  double load_scale = 1;
  /// The load saturates here.
  std::optional<double> load_limit{};
  bool throughput = true;
  bool streams = true;
  Seconds lag{0};
  /// Throughput is the mean over this time, or since the last reading if that is longer.
  Seconds window{0};
  /// Throughput is so many readings later still, as when a server updates its counters now and
  /// then.
  std::size_t counter_delay = 0;
  /// The relative standard deviation of each figure.
  double noise = 0;
};

class Sensor {
 public:
  Sensor(const SensorSpec& spec, std::uint64_t seed) : spec_(spec), random_(seed) {}

  /// Call it once a poll interval. Until the lag has passed it repeats its first reading.
  Observation read(Storage& storage);

 private:
  struct Sample {
    Seconds time{0};
    double bytes = 0;
    double throughput = 0;
    double streams = 0;
    double optimum = 0;
  };

  SensorSpec spec_;
  Random random_;
  /// Not yet visible because of the lag.
  std::deque<Sample> hidden_;
  /// From the start of the throughput window to the newest visible sample.
  std::deque<Sample> visible_;
  std::deque<double> delayed_rates_;
};

}  // namespace iogate::sim
