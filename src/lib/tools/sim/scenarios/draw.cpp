#include <algorithm>
#include <array>
#include <cmath>

#include "tools/sim/scenarios/catalogue.hpp"
#include "tools/sim/scenarios/workload.hpp"

namespace iogate::sim {
namespace {

Shape draw_shape(Random& random) {
  Shape shape;
  shape.knee = random.log_uniform(12, 200);
  shape.sharpness = random.log_uniform(2, 20);
  shape.onset = random.uniform(0.8, 1.6);
  shape.collapse = random.chance(0.2) ? 0 : random.log_uniform(0.15, 3);
  shape.steepness = random.uniform(1, 2);
  shape.floor = random.uniform(0.05, 0.4);
  return shape;
}

/// Processes and their total rate on Lustre, from the benchmarks that EPCC has published as
/// hpc-uk/archer-benchmarks: creates on Cirrus, stats on CSD3, and writes to one file on ARCHER
/// and, fully striped, on CSD3.
Curve draw_measured_curve(Random& random) {
  const std::array<std::vector<Curve::Point>, 4> measured{{
      {{36, 5420},
       {72, 12978},
       {144, 24672},
       {288, 38696},
       {576, 53811},
       {1152, 51713},
       {2304, 54893},
       {4608, 43130}},
      {{32, 73756}, {64, 137201}, {128, 152181}, {256, 228448}, {512, 182377}, {1024, 163120}},
      {{24, 828},
       {48, 1408},
       {96, 2237},
       {192, 1527},
       {384, 1097},
       {768, 1046},
       {1536, 1046},
       {3072, 1331},
       {6144, 1195},
       {24576, 423}},
      {{32, 587},
       {64, 572},
       {128, 2165},
       {256, 4049},
       {512, 6870},
       {1024, 6783},
       {2048, 6316},
       {4096, 6165},
       {8192, 6140}},
  }};
  std::vector<Curve::Point> points =
      measured.at(static_cast<std::size_t>(random.uniform(0, measured.size())));
  double fastest = 0;
  for (const Curve::Point& point : points)
    fastest = std::max(fastest, point.throughput / point.streams);
  for (Curve::Point& point : points) point.throughput /= fastest;
  return Curve(std::move(points));
}

/// A load alone is given its true scale, because nothing could then correct it.
SensorSpec draw_sensor(Random& random) {
  SensorSpec sensor;
  sensor.lag = Seconds(random.log_uniform(1, 45));
  sensor.window = Seconds(random.log_uniform(5, 60));
  sensor.noise = random.log_uniform(0.02, 0.15);
  sensor.throughput = random.chance(0.85);
  sensor.streams = random.chance(0.75);
  if (!sensor.throughput) return sensor;
  if (random.chance(0.3)) {
    sensor.load = LoadFigure::kNone;
  } else if (random.chance(0.5)) {
    sensor.load = LoadFigure::kFixed;
    sensor.load_scale = random.log_uniform(0.4, 1.1);
    if (random.chance(0.3)) sensor.load_limit = random.uniform(0.8, 1);
  }
  return sensor;
}

std::vector<Epoch> draw_epochs(Random& random, double knee, Seconds length) {
  const bool changes = random.chance(0.4);
  const double most_outside = random.chance(0.4) ? random.uniform(0.1, 0.6) * knee : 0;
  std::vector<Epoch> epochs;
  for (Seconds from{0}; from < 4 * length; from += length * random.uniform(0.1, 0.4)) {
    const double capacity = changes ? random.log_uniform(0.4, 1) : 1;
    epochs.push_back({from, capacity, 1, capacity * random.uniform(0, most_outside)});
  }
  return epochs;
}

/// Jobs read throughout, only at their start, or in several bursts. Their tags are true or wrong.
void draw_reading(JobKind& kind, Random& random) {
  kind.weight = random.chance(0.3) ? 1 : random.uniform(0.4, 1);
  if (random.chance(0.4)) {
    kind.weight = random.uniform(0.15, 0.45);
    kind.payloads = random.chance(0.6) ? 1 : static_cast<int>(random.uniform(2, 8));
    if (random.chance(0.5)) kind.input_share = 1;
  }
  if (random.chance(0.5)) return;
  kind.tag_error = random.log_uniform(0.5, 2);
  kind.tag_spread = random.uniform(0, 0.3);
}

/// The jobs that hold `io_work` of stream time between them.
int count_for(const JobKind& kind, Seconds io_work) {
  return static_cast<int>(io_work / (kind.runtime * kind.cpus * kind.weight * kind.tag_error));
}

JobKind draw_io_jobs(Random& random, Seconds runtime, double knee, Seconds io_work) {
  JobKind kind;
  kind.cpus = knee > 40 && random.chance(0.25) ? 4 : 1;
  kind.runtime = runtime * random.log_uniform(0.5, 1.5);
  kind.spread = random.uniform(0.1, 0.7);
  draw_reading(kind, random);
  kind.batch = static_cast<int>(random.log_uniform(1, 100));
  kind.count = count_for(kind, io_work);
  return kind;
}

}  // namespace

void draw_scenario(Scenario& scenario, Random& random) {
  const Shape shape = draw_shape(random);
  const Seconds runtime(random.log_uniform(40, 1800));
  const Seconds length = std::max<Seconds>(std::chrono::hours(1), 20 * runtime);
  scenario.storage.curve = Curve(shape);
  scenario.storage.epochs = draw_epochs(random, shape.knee, length);
  scenario.sensor = draw_sensor(random);
  scenario.cluster.cores = static_cast<int>(shape.knee * random.log_uniform(1.5, 10));

  std::vector<JobKind> kinds;
  for (const char* vo : {"first", "second"}) {
    kinds.push_back(draw_io_jobs(random, runtime, shape.knee, length * shape.knee * 0.4));
    kinds.back().vo = vo;
  }
  if (random.chance(0.5)) {
    const double cores = scenario.cluster.cores * random.uniform(0.1, 0.6);
    const auto count = static_cast<int>(cores * length / (2 * runtime));
    kinds.push_back({.vo = "production", .count = count, .runtime = 2 * runtime, .weight = 0});
  }
  if (random.chance(0.3)) {
    for (JobKind& kind : kinds) kind.until = length / 2;
  }
  scenario.workload = generate(kinds, random);
  scenario.has_tags = random.chance(0.85);
}

void draw_long_scenario(Scenario& scenario, Random& random) {
  Shape shape = draw_shape(random);
  shape.knee = random.log_uniform(100, 600);
  scenario.storage.curve = random.chance(0.5) ? Curve(shape) : draw_measured_curve(random);
  const double peak = scenario.storage.curve.peak();
  const Seconds runtime = std::chrono::hours(1) * random.log_uniform(2, 3);
  const Seconds length = 4 * runtime;
  scenario.storage.epochs = draw_epochs(random, peak, length);
  scenario.sensor = draw_sensor(random);
  scenario.cluster.cores = static_cast<int>(random.log_uniform(1000, 3000));
  scenario.cluster.pass_interval = Seconds(3);
  scenario.speed_spread = random.chance(0.5) ? 0 : random.uniform(0, 1);

  std::vector<JobKind> kinds;
  for (const char* vo : {"first", "second"}) {
    kinds.push_back(draw_io_jobs(random, runtime, peak, length * peak * 0.5));
    kinds.back().vo = vo;
  }
  scenario.workload = generate(kinds, random);
}

void draw_short_scenario(Scenario& scenario, Random& random) {
  constexpr Seconds kLength{120};
  make_short(scenario);
  Shape shape = draw_shape(random);
  shape.knee = random.log_uniform(4, 16);
  shape.sharpness *= 2;
  scenario.storage.curve = Curve(shape);
  if (random.chance(0.5)) {
    const Seconds from = kLength * random.uniform(0.2, 0.4);
    scenario.storage.epochs = {{.from = from, .capacity = random.uniform(0.3, 0.6)},
                               {.from = from + kLength * random.uniform(0.2, 0.5)}};
  }
  if (random.chance(0.25)) {
    scenario.storage.epochs.insert(scenario.storage.epochs.begin(), Epoch{});
    const double outside = shape.knee * random.uniform(0.1, 0.4);
    for (Epoch& epoch : scenario.storage.epochs) epoch.outside = outside * epoch.capacity;
  }
  scenario.sensor = draw_sensor(random);
  scenario.sensor.lag = Seconds(random.chance(0.5) ? 0 : random.uniform(0, 2));
  scenario.sensor.window = Seconds(random.log_uniform(1, 3));
  scenario.sensor.noise = random.chance(0.5) ? 0 : scenario.sensor.noise / 2;
  JobKind kind{.runtime = Seconds(random.log_uniform(2, 10)), .spread = random.uniform(0, 0.4)};
  draw_reading(kind, random);
  kind.runtime /= kind.weight;
  if (shape.knee >= 8 && random.chance(0.3)) kind.cpus = random.chance(0.5) ? 2 : 4;
  kind.count = count_for(kind, kLength * shape.knee);
  scenario.workload = generate({kind}, random);
  if (random.chance(0.3)) scenario.sensor.counter_delay = random.chance(0.5) ? 1 : 2;
  scenario.has_tags = random.chance(0.85);
}

void draw_hot_file(Scenario& scenario, Random& random) {
  make_short(scenario);
  Shape shape = draw_shape(random);
  shape.knee = random.log_uniform(2, 10);
  shape.sharpness *= 2;
  shape.collapse = random.log_uniform(0.3, 8);
  scenario.storage.curve = Curve(named_shape("collapse", 64));
  scenario.storage.file_curve = Curve(shape);
  if (random.chance(0.3)) scenario.sensor.load = LoadFigure::kNone;
  scenario.sensor.noise = random.chance(0.5) ? 0 : 0.05;
  const Seconds runtime(random.log_uniform(5, 20));
  const JobKind kind{.count = 300,
                     .runtime = runtime,
                     .spread = random.uniform(0, 0.2),
                     .weight = 0.05,
                     .batch = 300,
                     .file_read = runtime * random.log_uniform(0.04, 0.3)};
  scenario.workload = generate({kind}, random);
}

}  // namespace iogate::sim
