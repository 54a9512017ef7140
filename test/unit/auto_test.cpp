#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <limits>

#include "monitor/control/controller.hpp"
#include "monitor/control/estimator.hpp"
#include "tools/sim/model/random.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

constexpr int kSeeds = 12;

enum Figure { kLoad = 1, kThroughput = 2, kStreams = 4, kAll = 7 };

std::unique_ptr<Controller> automatic(const std::string& keys = "") {
  const std::string line =
      "StorageName=se1 Controller=auto Monitor=json Url=file:///f LoadPath=/l ";
  return make_controller(read_config(line + keys, "iogate.conf"), 0);
}

/// Jobs of one slot, which fill a larger budget at once and leave a smaller one by a tenth a poll.
struct Cluster {
  std::unique_ptr<Controller> control = automatic();
  double demand = 1e6;
  double jobs = 0;
  Advice advice{};
  Usage usage{};

  double budget() const { return advice.budget.value_or(0); }
  void admit() { jobs = std::max(std::floor(0.9 * jobs), std::min(std::floor(budget()), demand)); }
  void poll(Observation seen, Time now) {
    usage.slots_used = jobs;
    usage.running = static_cast<int>(jobs);
    usage.held_for_budget = demand > jobs ? 1 : 0;
    seen.usage = usage;
    advice = control->update(seen, now);
  }
};

/// Storage that is at its best with `peak` streams, and its monitor.
struct Site {
  explicit Site(int seed, int given = kAll) : random(seed), figures(given) {
    if (seed == 0) return;
    peak = std::round(random.log_uniform(10, 400));
    noise = random.uniform(0, 0.1);
    lag = static_cast<std::size_t>(random.uniform(0, 4));
  }

  double throughput(double streams) const {
    return std::min(streams, peak * std::pow(peak / streams, fall));
  }

  /// Returns the mean throughput, as a part of the peak.
  double run(
      int polls, const std::function<void()>& check = [] {}) {
    double sum = 0;
    for (int poll = 0; poll < polls; ++poll, now += Seconds(5)) {
      double open = 0;
      for (Cluster& cluster : clusters) {
        cluster.admit();
        open += cluster.jobs * streams_per_job;
      }
      sum += throughput(open) / peak;
      unseen.push_back(open);
      if (unseen.size() > lag + 1) unseen.pop_front();
      for (Cluster& cluster : clusters) cluster.poll(read(unseen.front()), now);
      check();
    }
    return sum / polls;
  }

  Observation read(double streams) {
    const auto shown = [&](Figure figure, double value) {
      return (figures & figure) != 0 ? std::optional(value * random.factor(noise)) : std::nullopt;
    };
    return {shown(kLoad, streams / peak),
            shown(kThroughput, 1e6 * throughput(streams)),
            shown(kStreams, streams),
            {}};
  }

  Cluster& own() { return clusters.front(); }

  sim::Random random;
  int figures;
  double peak = 40;
  /// Past the peak, throughput falls as the streams to this power.
  double fall = 0.5;
  double noise = 0;
  std::size_t lag = 0;
  double streams_per_job = 1;
  std::deque<Cluster> clusters{1};
  std::deque<double> unseen;
  Time now;
};

}  // namespace

TEST(auto, finds_the_peak_from_any_figures_and_with_wrong_tags) {
  // Streams alone come with the load that OptimalStreams makes of them.
  for (const int figures :
       {+kLoad, +kThroughput, kLoad | kStreams, kThroughput | kStreams, +kAll}) {
    for (int seed = 1; seed <= kSeeds; ++seed) {
      Site site(seed, figures);
      site.streams_per_job = site.random.log_uniform(0.5, 2);
      site.run(300);
      const double reached = site.run(300);
      ck_assert_msg(reached > 0.88, "figures %d, seed %d: %.2f of the peak", figures, seed,
                    reached);
    }
  }
}

TEST(auto, never_lowers_the_budget_of_an_underused_se) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed);
    site.peak *= 10;
    double before = 0;
    for (int round = 0; round < 20; ++round) {
      // Jobs come and go, and many of them do not read.
      site.own().demand = std::round(site.random.log_uniform(1, site.peak / 3));
      site.streams_per_job = site.random.log_uniform(0.01, 1);
      site.run(30, [&] {
        if (site.unseen.front() < 0.15 * site.peak)
          ck_assert_double_ge(site.own().budget(), before);
        before = site.own().budget();
      });
    }
  }
}

TEST(auto, lets_in_jobs_that_are_not_reading_yet) {
  Site site(0);
  site.peak = 14;
  site.noise = 0.01;
  site.own().demand = 2;
  site.run(10);
  site.own().demand = 62;
  for (int poll = 0; poll < 60; ++poll) {
    site.own().admit();
    site.own().poll(site.read(2), site.now += Seconds(5));
  }
  ck_assert_double_eq(site.own().jobs, 62);
}

TEST(auto, does_not_run_away_on_figures_that_are_stuck) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed);
    const Observation stuck = site.read(seed % 2 == 0 ? 0 : site.peak / 10);
    for (int poll = 0; poll < 48; ++poll) {
      site.own().admit();
      site.own().poll(stuck, site.now += Seconds(5));
    }
    ck_assert_double_lt(site.own().budget(), 12);
  }
}

TEST(auto, does_not_overshoot_far_on_figures_that_are_a_minute_late) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed);
    site.peak = 8;
    site.lag = 12;
    site.run(600, [&] { ck_assert_double_le(site.own().jobs, 3 * site.peak); });
    ck_assert_double_gt(site.run(300), 0.8);
  }
}

TEST(auto, soon_stops_being_the_limit_on_ample_storage_and_then_stops_growing) {
  for (const int figures : {+kLoad, +kThroughput, kThroughput | kStreams, +kAll}) {
    for (int seed = 1; seed <= kSeeds; ++seed) {
      Site site(seed, figures);
      site.peak = 1e4;
      site.own().demand = 100;
      site.run(120);
      double running = 0;
      site.run(1000, [&] { running += site.own().jobs / 1000; });
      ck_assert_msg(running > 98, "figures %d, seed %d: %.1f of 100 jobs", figures, seed, running);
      ck_assert_double_le(site.own().budget(), 201);
    }
  }
}

TEST(auto, keeps_what_it_knows_through_a_quiet_night) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed, kThroughput | kStreams);
    site.run(400);
    site.own().demand = 2;
    site.run(8000);
    ck_assert_double_gt(site.own().budget(), 0.6 * site.peak);
    site.own().demand = 1e6;
    ck_assert_double_gt(site.run(200), 0.85);
  }
}

TEST(auto, finds_the_knee_of_a_plateau_that_it_has_run_far_onto) {
  double mean = 0;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed, kThroughput | kStreams);
    site.fall = 0;
    // A throttled server lets a burst through, and so seems to have room.
    site.peak *= 3;
    while (site.own().jobs < 0.8 * site.peak) site.run(1);
    site.peak /= 3;
    site.run(400);
    ck_assert_double_gt(site.run(100), 0.9);
    mean += site.own().budget() / site.peak / kSeeds;
  }
  ck_assert_double_lt(mean, 1.4);
}

TEST(auto, two_clusters_settle_on_a_fair_split) {
  double mean = 0;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed);
    site.run(300);
    site.clusters.emplace_back();
    site.run(600);
    double first = 0;
    const double reached =
        site.run(300, [&] { first += site.own().jobs / site.unseen.back() / 300; });
    ck_assert_double_eq_tol(first, 0.5, 0.2);
    ck_assert_double_gt(reached, 0.9);
    mean += first / kSeeds;
  }
  ck_assert_double_eq_tol(mean, 0.5, 0.08);
}

TEST(auto, follows_capacity_down_and_up_without_a_load) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Site site(seed, kThroughput | kStreams);
    for (const double factor : {1.0, 1.0 / 3, 3.0}) {
      site.peak *= factor;
      site.run(300);
      const double reached = site.run(200);
      ck_assert_msg(reached > 0.85, "seed %d, factor %.1f: %.2f", seed, factor, reached);
    }
  }
}

TEST(auto, sees_from_the_load_that_capacity_is_back_while_streams_come_and_go) {
  for (int seed = 1; seed <= kSeeds; ++seed) {
    sim::Random random(seed);
    control::Estimator estimator;
    const auto read = [&](double peak, int readings) {
      for (int i = 0; i < readings; ++i) {
        const double streams = 1 + 4 * random.uniform();
        estimator.add({streams, 1e6 * std::min(streams, peak), streams / peak}, false);
      }
    };
    read(4, 200 + seed);
    const double before = estimator.optimum();
    read(12, 6);
    ck_assert_double_gt(estimator.optimum(), 1.1 * before);
  }
}

TEST(auto, keeps_within_its_ceiling_and_says_why) {
  Site site(0, kLoad);
  site.run(100);
  ck_assert_double_eq_tol(site.own().budget(), 41, 2);
  ASSERT_CONTAINS(site.own().advice.reason.c_str(), "% of High");
  Site capped(0, kLoad);
  capped.own().control = automatic("Slots=10");
  capped.run(100);
  ck_assert_double_eq(capped.own().budget(), 10);
  ASSERT_CONTAINS(automatic()->update({{}, {}, 5, Usage{}}, {}).reason, "OptimalStreams");
}

TEST(auto, does_not_grow_on_dead_storage) {
  Cluster cluster;
  for (int poll = 0; poll < 200; ++poll) {
    cluster.admit();
    cluster.poll({{}, 0, cluster.jobs, {}}, Time(Seconds(poll)));
  }
  ck_assert_double_le(cluster.budget(), 6);
}

TEST(auto, keeps_its_curve_across_a_restart) {
  Site site(0, kThroughput | kStreams);
  site.run(300);
  ASSERT_CONTAINS(site.own().advice.reason.c_str(), "the peak is expected at");
  const std::string saved = site.own().control->save().dump();
  site.own().control = automatic();
  site.own().control->restore(Json::parse(saved));
  site.run(40, [&] { ck_assert_double_eq_tol(site.own().budget(), 41, 7); });
}

TEST(auto, starts_from_the_budget_of_the_first_release) {
  Site site(0, kThroughput | kStreams);
  site.own().control->restore(Json::parse(R"({"controller": "auto", "budget": 37.5, "gap": 0.2,
      "file_pace": 0.75, "lag": {"level": 1}, "peak": {"by_streams": true, "fit": {}}})"));
  site.run(1);
  ck_assert_double_eq(site.own().budget(), 37.5);
  ck_assert_double_eq(site.own().advice.file_pace.value_or(0), 0.75);
  ck_assert_double_gt(site.run(200), 0.92);
}

TEST(auto, ignores_damaged_state_and_readings) {
  Site site(0, kThroughput | kStreams);
  site.own().control->restore(Json::parse(R"({"controller": "auto", "budget": -3, "lag": 1e9,
      "margin": -1, "measure": 99, "curves": [[99999, 1, 0, 0], [7, 1e300, -1e300, -1], [1], 4]})"));
  const double nan = std::numeric_limits<double>::quiet_NaN();
  ck_assert(!site.own().control->update({nan, -1, 5, Usage{}}, {}).budget);
  site.run(300);
  ck_assert_double_gt(site.run(100), 0.92);
}

TEST(auto, the_same_file_pace_rises_only_while_it_holds_jobs_from_idle_cores) {
  for (const bool is_paced : {false, true}) {
    for (const bool is_full : {false, true}) {
      Site site(0);
      site.own().demand = 4;
      site.own().usage.cluster_is_full = is_full;
      site.run(40, [&] { site.own().usage.file_paced += is_paced ? 3 : 0; });
      const double pace = site.own().advice.file_pace.value_or(0);
      ck_assert(is_paced && !is_full ? pace > 2 : pace == 1);
    }
  }
}

TEST(auto, the_same_file_pace_stops_for_a_pile_and_resumes_slower) {
  Cluster cluster;
  cluster.usage.cluster_is_full = true;
  const auto pace_after = [&](int polls, double streams, double rate) {
    for (int poll = 0; poll < polls; ++poll) {
      cluster.usage.file_paced += 3;
      cluster.poll({{}, rate * 1e6, streams, {}}, {});
    }
    return cluster.advice.file_pace.value_or(0);
  };
  pace_after(10, 2, 2);
  ck_assert_double_eq(pace_after(10, 4, 4), 1);
  ck_assert_double_eq(pace_after(6, 12, 1), 0.01);
  const double resumed = pace_after(1, 2, 2);
  ck_assert(resumed > 0.3 && resumed < 1);
}
