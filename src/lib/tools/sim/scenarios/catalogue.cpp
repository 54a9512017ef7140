#include "tools/sim/scenarios/catalogue.hpp"

#include <array>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/sim/scenarios/workload.hpp"

namespace iogate::sim {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

/// 512 cores, storage that collapses past 64 streams, and a monitor that is a little late and
/// noisy.
void site(Scenario& scenario, Random& random, const std::vector<JobKind>& kinds) {
  scenario.cluster.cores = 512;
  scenario.storage.curve = Curve(named_shape("collapse", 64));
  scenario.sensor.lag = Seconds(5);
  scenario.sensor.noise = 0.05;
  scenario.workload = generate(kinds, random);
}

JobKind cpu_jobs(int count) {
  return {.vo = "production", .count = count, .runtime = minutes(10), .weight = 0};
}

void steady(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 3000, .weight = 0.8}});
}

/// The knee is drawn, because the cost of a blind climb depends on where its steps happen to land.
void unaided(Scenario& scenario, Random& random, std::string_view shape) {
  steady(scenario, random);
  scenario.storage.curve = Curve(named_shape(shape, random.log_uniform(56, 74)));
  scenario.sensor.load = LoadFigure::kNone;
}

void plateau(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 3000, .weight = 0.8}, cpu_jobs(6000)});
  scenario.storage.curve = Curve(named_shape("plateau", 64));
  scenario.sensor.load = LoadFigure::kNone;
}

void ample(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 12'000, .weight = 0.8, .batch = 100}, cpu_jobs(2000)});
  scenario.storage.curve = Curve(named_shape("plateau", 5000));
}

void changing(Scenario& scenario, Random& random) {
  steady(scenario, random);
  scenario.sensor.load = LoadFigure::kFixed;
  scenario.storage.epochs = {{.from = hours(1), .capacity = 1.0 / 3}, {.from = hours(2)}};
}

void slowdown(Scenario& scenario, Random& random) {
  unaided(scenario, random, "collapse");
  scenario.storage.epochs = {{.from = hours(1), .speed = 0.4}, {.from = hours(2)}};
}

void outside(Scenario& scenario, Random& random) {
  steady(scenario, random);
  for (Seconds from{0}; from < hours(48); from += Seconds(random.exponential(1200))) {
    scenario.storage.epochs.push_back({.from = from, .outside = random.uniform(0, 45)});
  }
}

void late(Scenario& scenario, Random& random) {
  steady(scenario, random);
  scenario.sensor.lag = Seconds(60);
  scenario.sensor.window = Seconds(60);
  scenario.sensor.noise = 0.2;
}

void wrong_tags(Scenario& scenario, Random& random) {
  site(scenario, random,
       {{.vo = "modest", .count = 2000, .weight = 0.4, .tag_error = 2, .batch = 250},
        {.vo = "anxious", .count = 2000, .tag_error = 0.5, .tag_spread = 0.3, .batch = 250}});
}

void long_jobs(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 800, .runtime = hours(2), .weight = 0.8}});
  scenario.sensor.load = LoadFigure::kNone;
}

void short_jobs(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 12'000, .runtime = Seconds(15), .weight = 0.8}});
}

void mixed(Scenario& scenario, Random& random) {
  site(scenario, random,
       {{.count = 2000, .spread = 0.8, .batch = 50},
        {.vo = "merge", .count = 150, .cpus = 8, .runtime = minutes(10), .weight = 0.5},
        {.vo = "skim", .count = 2000, .runtime = minutes(2), .weight = 0.3, .batch = 100},
        cpu_jobs(6000)});
}

void shared_files(Scenario& scenario, Random& random) {
  site(scenario, random,
       {{.count = 8000, .weight = 0.15, .batch = 200, .file_read = Seconds(5)}, cpu_jobs(2000)});
  scenario.storage.curve = Curve(named_shape("collapse", 200));
}

Curve hot_file_curve() {
  return Curve(Shape{.knee = 4, .sharpness = 20, .collapse = 0.11, .steepness = 2, .floor = 0.02});
}

void two_clusters(Scenario& scenario, Random& random) {
  site(scenario, random,
       {{.vo = "first", .count = 2500, .weight = 0.8},
        {.vo = "second", .count = 2500, .weight = 0.8, .cluster = 1, .from = minutes(30)}});
  scenario.cluster.count = 2;
}

void bench(Scenario& scenario, Random& random, const JobKind& kind, double knee) {
  make_short(scenario);
  scenario.storage.curve = Curve(Shape{.knee = knee, .sharpness = 20, .collapse = 0.8});
  scenario.workload = generate({kind}, random);
}

void bench_hot_file(Scenario& scenario, Random& random) {
  const JobKind kind{.count = 200,
                     .runtime = Seconds(12),
                     .spread = 0.1,
                     .weight = 0.05,
                     .tag_error = 0,
                     .batch = 200,
                     .file_read = Seconds(1)};
  bench(scenario, random, kind, 64);
  scenario.storage.file_curve =
      Curve(Shape{.knee = 4, .sharpness = 20, .collapse = 8, .steepness = 2, .floor = 0.16});
}

void bench_noisy(Scenario& scenario, Random& random) {
  bench(scenario, random, {.count = 220, .runtime = Seconds(4)}, 12);
  scenario.storage.epochs = {{.outside = 3}};
  scenario.sensor = {.load = LoadFigure::kNone, .streams = false, .noise = 0.1};
}

void staged(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 6000, .weight = 0.2, .batch = 500, .payloads = 1}});
}

void pilots(Scenario& scenario, Random& random) {
  site(scenario, random, {{.count = 512, .runtime = hours(2), .weight = 0.12, .payloads = 24}});
  scenario.storage.epochs = {{.from = minutes(30), .capacity = 1.0 / 3}, {.from = minutes(90)}};
}

void bench_staged(Scenario& scenario, Random& random) {
  bench(scenario, random, {.count = 170, .runtime = Seconds(10), .weight = 0.2, .payloads = 1}, 4);
}

void bench_pilots(Scenario& scenario, Random& random) {
  bench(scenario, random, {.count = 32, .runtime = Seconds(90), .weight = 0.25, .payloads = 12},
        12);
  scenario.storage.epochs = {{.from = Seconds(30), .capacity = 1.0 / 3}, {.from = Seconds(120)}};
}

void bench_checkpoints(Scenario& scenario, Random& random) {
  const JobKind kind{.count = 32,
                     .runtime = Seconds(54),
                     .spread = 0.02,
                     .weight = 1.0 / 6,
                     .batch = 32,
                     .payloads = 3,
                     .input_share = 0};
  bench(scenario, random, kind, 6);
}

void bench_ample(Scenario& scenario, Random& random) {
  bench(scenario, random, {.count = 250, .runtime = Seconds(10), .weight = 0.2, .payloads = 1},
        128);
}

void bench_ample_readers(Scenario& scenario, Random& random) {
  bench(scenario, random, {.count = 600, .runtime = Seconds(5)}, 128);
  scenario.sensor = {.load = LoadFigure::kNone, .noise = 0.1};
}

void million(Scenario& scenario, Random& random) {
  site(scenario, random,
       {{.count = 400'000, .runtime = minutes(30), .spread = 0.6, .weight = 0.8, .batch = 100},
        {.vo = "production", .count = 600'000, .runtime = hours(2), .weight = 0, .batch = 100}});
  scenario.cluster.cores = 50'000;
  scenario.storage.curve = Curve(named_shape("collapse", 5000));
}

constexpr auto kCatalogue = std::to_array<NamedScenario>({
    {"steady", "storage that collapses past its optimum", steady},
    {"cliff", "a sudden collapse, and no load figure",
     [](Scenario& scenario, Random& random) { unaided(scenario, random, "cliff"); }},
    {"gradual", "a broad peak, and no load figure",
     [](Scenario& scenario, Random& random) { unaided(scenario, random, "gradual"); }},
    {"plateau", "no collapse, CPU-bound jobs that want the cores, and no load figure", plateau},
    {"ample", "storage that cannot be overloaded", ample},
    {"changing", "capacity falls to a third for an hour; the load figure misses it", changing},
    {"slowdown", "every stream is slower for an hour, but the optimum stays", slowdown},
    {"outside", "other clients take up to 70% of the storage", outside},
    {"late", "readings are a minute late and have 20% noise", late},
    {"wrong-tags", "one VO's tags are half the truth and another's twice", wrong_tags},
    {"long-jobs", "jobs of two hours, and no load figure", long_jobs},
    {"short-jobs", "jobs of 15 seconds", short_jobs},
    {"mixed", "four VOs with different sizes, weights and run times", mixed},
    {"hot-files", "batches of 200 jobs start by reading one file",
     [](Scenario& scenario, Random& random) {
       shared_files(scenario, random);
       scenario.storage.file_curve = hot_file_curve();
     }},
    {"cache-friendly", "the same batches on storage that gains from sharing a file",
     [](Scenario& scenario, Random& random) {
       shared_files(scenario, random);
       scenario.storage.cache_friendly = true;
     }},
    {"load-only", "the monitor gives only a load",
     [](Scenario& scenario, Random& random) {
       outside(scenario, random);
       scenario.sensor.throughput = scenario.sensor.streams = false;
     }},
    {"throughput-only", "the monitor gives only throughput",
     [](Scenario& scenario, Random& random) {
       unaided(scenario, random, "collapse");
       scenario.sensor.streams = false;
     }},
    {"low-load", "the load figure reads 40% of the truth",
     [](Scenario& scenario, Random& random) {
       steady(scenario, random);
       scenario.sensor.load_scale = 0.4;
     }},
    {"saturating", "the load figure never passes 0.9",
     [](Scenario& scenario, Random& random) {
       steady(scenario, random);
       scenario.sensor.load_limit = 0.9;
     }},
    {"two-clusters", "a second cluster joins the first on one SE", two_clusters},
    {"staged", "jobs copy their input, compute, and copy their output", staged},
    {"pilots", "pilots do so for two hours, and capacity falls to a third for one", pilots},
    {"random", "storage, monitor and workload drawn from the seed", draw_scenario},
    {"random-short", "the same for 32 cores and two minutes", draw_short_scenario},
    {"random-long",
     "jobs of hours on up to 3,000 cores, half of them on curves measured at real sites",
     draw_long_scenario},
    {"random-hot-file", "32 cores and one hot file, whose size and curve are drawn", draw_hot_file},
    {"million", "a million jobs on 50,000 cores", million},
    {"bench-steady", "32 cores, two minutes, steady storage",
     [](Scenario& scenario, Random& random) {
       bench(scenario, random, {.count = 200, .runtime = Seconds(4)}, 8);
     }},
    {"bench-changing", "32 cores, two minutes, capacity falls to a third and recovers",
     [](Scenario& scenario, Random& random) {
       bench(scenario, random, {.count = 210, .runtime = Seconds(4)}, 12);
       scenario.storage.curve = Curve(Shape{.knee = 12, .sharpness = 20, .collapse = 4});
       scenario.storage.epochs = {{.from = Seconds(30), .capacity = 1.0 / 3},
                                  {.from = Seconds(90)}};
     }},
    {"bench-cores", "32 cores, two minutes, jobs of four cores that each read",
     [](Scenario& scenario, Random& random) {
       bench(scenario, random, {.count = 80, .cpus = 4, .runtime = Seconds(4)}, 12);
     }},
    {"bench-noisy", "32 cores, two minutes, other clients, and only a noisy throughput",
     bench_noisy},
    {"bench-hot-file", "32 cores, two minutes, every job starts by reading one file",
     bench_hot_file},
    {"bench-staged", "32 cores, two minutes, jobs copy in, compute and copy out", bench_staged},
    {"bench-pilots", "32 pilots, two minutes, capacity falls to a third", bench_pilots},
    {"bench-checkpoints", "32 jobs that all write at once, three times", bench_checkpoints},
    {"bench-ample", "32 cores, two minutes, storage that cannot be overloaded", bench_ample},
    {"bench-ample-readers", "the same for steady readers, with noise and no load figure",
     bench_ample_readers},
});

}  // namespace

void make_short(Scenario& scenario) {
  scenario.cluster = {.cores = 32,
                      .pass_interval = Seconds(0.1),
                      .start_delay = Seconds(0.05),
                      .start_jitter = Seconds(0.05)};
  Config& config = scenario.config;
  const double scale = Seconds(1) / config.poll_interval;
  config.poll_interval *= scale;
  config.stale_after *= scale;
  config.settings.same_file_window *= scale;
}

std::span<const NamedScenario> catalogue() { return kCatalogue; }

Scenario make_scenario(std::string_view name, std::uint64_t seed) {
  std::vector<std::string> names;
  for (const NamedScenario& entry : kCatalogue) {
    names.emplace_back(entry.name);
    if (!iequals(entry.name, name)) continue;
    Scenario scenario;
    scenario.name = entry.name;
    scenario.seed = seed;
    Random random(mix(stable_hash(entry.name), seed));
    entry.define(scenario, random);
    return scenario;
  }
  throw Error("there is no scenario '{}'; choose from {}", printable(name), join(names, ", "));
}

Shape named_shape(std::string_view name, double knee) {
  if (iequals(name, "plateau")) return {.knee = knee, .sharpness = 4};
  if (iequals(name, "collapse")) return {.knee = knee, .collapse = 0.6};
  if (iequals(name, "cliff")) {
    return {.knee = knee, .sharpness = 10, .onset = 1.1, .collapse = 8, .steepness = 2};
  }
  if (iequals(name, "gradual")) return {.knee = knee, .sharpness = 1.5, .collapse = 0.15};
  throw Error("there is no curve '{}'; choose from plateau, collapse, cliff, gradual",
              printable(name));
}

}  // namespace iogate::sim
