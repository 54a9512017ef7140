#include <functional>

#include "monitor/control/controller.hpp"
#include "monitor/control/downward_probe.hpp"
#include "monitor/slowdown/nodes_view.hpp"
#include "tools/sim/model/random.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

constexpr ResourceId kData = 0;
constexpr ResourceId kMetadata = 1;
constexpr Seconds kInterval{5};

/// A job that keeps one stream open.
struct Stream {
  CostKey kind = 1;
  /// On calm storage.
  double requests_per_second = 100;
  /// It is 0 for look-ups.
  double request_bytes = 1e6;
  std::uint64_t id = 0;
  /// The part of each interval in which it is open.
  double duty = 1;
};

/// Steps that report once an interval, with 10% noise.
struct Site {
  explicit Site(std::uint64_t seed) : random(seed) { view.configure(config); }

  void start(int count, Stream stream = {}) {
    for (stream.id = next_id; count-- > 0; next_id = ++stream.id) streams.push_back(stream);
  }
  void end(std::size_t count) {
    for (; count-- > 0; streams.erase(streams.begin()))
      view.add({.step = streams.front().id, .has_ended = true, .by_storage = {{"se1", {}}}}, now);
  }
  void run(int intervals, Slowdowns slowed = {}) {
    while (intervals-- > 0) {
      now += kInterval;
      for (const Stream& stream : streams) report(stream, slowed);
      view.advance(now);
    }
  }
  void report(const Stream& stream, Slowdowns slowed) {
    const bool looks_up = stream.request_bytes == 0;
    const double seconds = stream.duty * kInterval.count();
    const double requests = seconds * stream.requests_per_second * random.factor(0.1) /
                            (looks_up ? slowed.metadata : slowed.data);
    const Amounts done{
        requests * stream.request_bytes, 0, requests, seconds, looks_up ? requests : 0,
        looks_up ? seconds : 0};
    view.add({stream.id, stream.kind, 2 * kInterval, kInterval, false, {{"se1", done}}}, now);
  }
  slowdown::Felt felt(ResourceId id = kData) const { return view.reading(config, id); }

  const Config config = read_config("JobService=ctl1:7700\nStorageName=se1 Mount=/se1", "");
  slowdown::NodesView view;
  sim::Random random;
  std::vector<Stream> streams;
  std::uint64_t next_id = 1;
  Time now{Seconds(1000)};
};

void for_seeds(const std::function<void(Site&)>& test) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Site site(seed);
    test(site);
  }
}

/// The factor by which each stream is slowed on storage that collapses past six.
double collapse(std::size_t streams) {
  const double crowding = std::max(static_cast<double>(streams) / 6, 1.0);
  return crowding * (1 + 0.8 * (crowding - 1));
}

/// One job ends in each interval, and waiting ones start while they fit the budget.
void run_gated(Site& site, Controller& controller, int intervals) {
  while (intervals-- > 0) {
    site.run(1, {.data = collapse(site.streams.size())});
    const auto running = static_cast<int>(site.streams.size());
    const Usage usage{.slots_used = 1.0 * running,
                      .running = running,
                      .held_for_budget = 100,
                      .io_running = running};
    const Advice advice = controller.update({{}, {}, {}, usage, site.felt()}, site.now);
    site.end(1);
    site.start(std::min(static_cast<int>(advice.budget.value()), 40) - (running - 1));
  }
}

}  // namespace

TEST(slowdown, data_and_look_ups_are_slowed_apart) {
  for_seeds([](Site& site) {
    site.start(4);
    site.start(4, {.kind = 2, .request_bytes = 0});
    site.run(5);
    site.start(20, {.kind = 2, .request_bytes = 0});
    site.run(3, {.metadata = 6});
    ck_assert_double_eq_tol(site.felt(kMetadata).slowdown, 6, 1);
    ck_assert_double_eq_tol(site.felt(kMetadata).streams, 24, 0.1);
    ck_assert_double_lt(site.felt(kData).slowdown, kClearSlowdown);
    ck_assert_double_eq_tol(site.felt(kData).streams, 4, 0.1);
    ck_assert_double_eq_tol(site.felt(kData).bytes_per_second, 4e8, 0.8e8);
  });
}

TEST(slowdown, is_said_in_words) {
  ASSERT_TEXT(describe(Slowdowns{1.1, 6.2}), "look-ups 6 times slower than usual");
  ASSERT_TEXT(describe(Slowdowns{1.52, 1}), "reads and writes 1.5 times slower than usual");
  ASSERT_TEXT(describe(Slowdowns{}), "");
}

TEST(slowdown, a_slower_kind_is_none) {
  for_seeds([](Site& site) {
    site.start(8);
    site.run(5);
    site.end(8);
    site.start(30, {.kind = 2, .requests_per_second = 10});
    site.run(5);
    ck_assert_double_lt(site.felt().slowdown, kClearSlowdown);
  });
}

TEST(slowdown, slower_jobs_of_one_kind_are_none) {
  for_seeds([](Site& site) {
    site.start(4);
    site.run(2);
    for (int round = 0; round < 30; ++round) {
      for (int job = 0; job < 4; ++job)
        site.start(1, {.requests_per_second = site.random.log_uniform(5, 100)});
      if (site.streams.size() > 24) site.end(4);
      site.run(1);
      ck_assert_double_lt(site.felt().slowdown, 1.5);
    }
    ck_assert_double_lt(site.felt().slowdown, kClearSlowdown);
  });
}

TEST(slowdown, jobs_that_all_turn_to_small_reads_are_none) {
  for_seeds([](Site& site) {
    site.start(16);
    site.run(5);
    for (Stream& stream : site.streams) stream = {1, 300, 4096, stream.id};
    site.run(5);
    ck_assert_double_lt(site.felt().slowdown, kClearSlowdown);
    site.start(16, site.streams.front());
    site.run(1, {.data = 3});
    ck_assert_double_gt(site.felt().slowdown, 2);
  });
}

TEST(slowdown, a_checkpoint_that_ends_before_a_wave_of_others_does_not_hide_it) {
  for_seeds([](Site& site) {
    site.start(4, {.duty = 0.3});
    site.run(1);
    site.end(3);
    const Stream early = site.streams.front();
    site.streams.clear();
    site.start(28, {.duty = 0.3});
    site.report(early, {});
    site.run(1, {.data = 10});
    for (Stream& stream : site.streams) stream.duty = 1;
    site.run(1, {.data = 20});
    ck_assert_double_eq_tol(site.felt().slowdown, 20, 6);
  });
}

TEST(slowdown, a_server_that_hangs_is_slow) {
  for_seeds([](Site& site) {
    site.start(8);
    site.run(5);
    site.run(1, {.data = 1e300});
    ck_assert_double_gt(site.felt().slowdown, 100);
  });
}

TEST(slowdown, a_long_storm_stays_one_and_a_failover_is_forgotten) {
  for_seeds([](Site& site) {
    site.start(6);
    site.run(100);
    site.start(26);
    site.run(500, {.data = 10});
    ck_assert_double_eq_tol(site.felt().slowdown, 10, 2.5);
    site.end(26);
    site.run(3, {.data = 3});
    ck_assert_double_eq_tol(site.felt().slowdown, 3, 0.8);
    site.run(1500, {.data = 3});
    ck_assert_double_lt(site.felt().slowdown, kClearSlowdown);
  });
}

TEST(slowdown, one_that_builds_up_slowly_never_becomes_usual) {
  for_seeds([](Site& site) {
    site.start(6);
    while (site.streams.size() < 32) {
      site.run(4, {.data = collapse(site.streams.size())});
      site.start(1);
    }
    site.run(1, {.data = collapse(32)});
    ck_assert_double_gt(site.felt().slowdown, collapse(32) / 2);
  });
}

TEST(slowdown, a_crowd_that_is_calm_only_until_the_cache_thrashes_stays_slowed) {
  for_seeds([](Site& site) {
    site.start(4);
    site.run(2);
    site.start(12);
    site.run(1);
    site.run(20, {.data = 6});
    ck_assert_double_eq_tol(site.felt().slowdown, 6, 1.5);
  });
}

TEST(slowdown, a_collapse_that_hits_only_new_jobs_is_seen_once_they_are_all) {
  for_seeds([](Site& site) {
    // As at a cache: a job's first reads are misses, and the jobs that are warm stay fast.
    const auto replace = [&site](int count, double speed) {
      site.end(count);
      site.start(count, {.requests_per_second = speed});
      site.run(1);
    };
    site.start(8);
    for (int round = 0; round < 20; ++round) {
      replace(round % 2 == 0 ? 5 : 2, 45);
      for (Stream& stream : site.streams) stream.requests_per_second = 100;
      site.run(1);
    }
    for (int round = 0; round < 4; ++round) replace(2, 20);
    site.run(4);
    ck_assert_double_gt(site.felt().slowdown, 2);
  });
}

TEST(slowdown, a_restarted_monitor_knows_a_collapse_at_its_first_reading) {
  for_seeds([](Site& before) {
    before.start(4);
    before.run(20);
    Site after(99);
    after.view.restore("se1", Json::parse(before.view.save().at("se1").dump()));
    after.start(32);
    after.run(1, {.data = 12});
    ck_assert_double_eq_tol(after.felt().slowdown, 12, 3);
  });
}

TEST(slowdown, without_one_the_budget_soon_passes_whatever_runs) {
  for_seeds([](Site& site) {
    const std::unique_ptr<Controller> controller = make_controller(site.config, kData);
    site.start(40);
    const Usage usage{.slots_used = 40, .running = 1, .held_for_budget = 1, .io_running = 1};
    Advice advice;
    for (int intervals = 0; intervals < 16; ++intervals) {
      site.run(1);
      advice = controller->update({{}, {}, {}, usage, site.felt()}, site.now);
    }
    ck_assert(advice.is_batch);
    ck_assert_double_ge(advice.budget.value(), 50);
  });
}

TEST(slowdown, an_se_that_stays_slow_gets_half_the_streams_for_a_ninth_of_the_time) {
  const auto probed_part = [](double slowdown, double calm_streams, double endless = 0) {
    control::DownwardProbe probe;
    slowdown::Felt felt{.streams = 20, .slowdown = slowdown, .calm_streams = calm_streams};
    int probed = 0;
    for (int interval = 0; interval < 1000; ++interval) {
      probe.update(felt, 20, true, 1);
      probed += probe.streams() == 10 ? 1 : 0;
      // One job ends in each interval.
      felt.streams = probe.streams() ? std::max(felt.streams - 1, endless) : 20;
    }
    return probed / 1000.0;
  };
  ck_assert_double_eq_tol(probed_part(3, 4), 1.0 / 9, 0.02);
  ck_assert_double_eq_tol(probed_part(3, 4, 17), 1.0 / 9, 0.02);
  ck_assert_double_eq_tol(probed_part(1.5, 4), 1.0 / 17, 0.01);
  ck_assert_double_eq(probed_part(1.2, 4), 0);
  ck_assert_double_eq(probed_part(3, 20), 0);
}

TEST(slowdown, the_controller_leaves_a_collapse_that_is_all_it_has_seen) {
  for_seeds([](Site& site) {
    const std::unique_ptr<Controller> controller = make_controller(site.config, kData);
    site.start(40);
    run_gated(site, *controller, 150);
    ck_assert_uint_le(site.streams.size(), 9);
    ck_assert_uint_ge(site.streams.size(), 4);

    const std::unique_ptr<Controller> restarted = make_controller(site.config, kData);
    restarted->restore(Json::parse(controller->save().dump()));
    const Advice advice = restarted->update({{}, {}, {}, {}, slowdown::Felt{}}, site.now);
    ck_assert_double_eq_tol(advice.budget.value(), 6.5, 2.5);
  });
}

TEST(slowdown, a_reconfigure_keeps_a_limit_that_is_under_the_estimate) {
  const Site site(1);
  const std::unique_ptr<Controller> controller = make_controller(site.config, kData);
  Time now = site.now;
  const auto feel = [&now](Controller& by, double streams, double slowdown) {
    now += Seconds(5);
    const slowdown::Felt felt{streams, 0, slowdown, 1 / slowdown, streams, now};
    return by.update({{}, {}, {}, {}, felt}, now).budget.value();
  };
  for (int reading = 0; reading < 8; ++reading) feel(*controller, 4, 1);
  for (int reading = 0; reading < 8; ++reading) feel(*controller, 16, 12);
  // The fit now loses the peak. No job waits, so the limit has no reason to follow it.
  for (int reading = 0; reading < 8; ++reading) feel(*controller, 16, 1);
  const std::unique_ptr<Controller> reconfigured = make_controller(site.config, kData);
  reconfigured->restore(Json::parse(controller->save().dump()));
  const double limit = feel(*controller, 0, 1);
  ck_assert_double_lt(limit, 10);
  ck_assert_double_eq_tol(feel(*reconfigured, 0, 1), limit, 0.5);
}

TEST(slowdown, the_peak_is_not_forgotten_in_a_quiet_night_of_changing_speeds) {
  for_seeds([](Site& site) {
    const std::unique_ptr<Controller> controller = make_controller(site.config, kData);
    const auto best_after = [&](int streams, double slowed, int held) {
      site.end(site.streams.size());
      site.start(streams);
      Advice advice;
      for (int round = 0; round < 6; ++round) {
        site.run(1, {.data = slowed});
        const Usage usage{.slots_used = 1.0 * streams, .held_for_budget = held};
        advice = controller->update({{}, {}, {}, usage, site.felt()}, site.now);
      }
      return advice.occupancy.value().best.value();
    };
    for (const int streams : {4, 16, 30, 60, 90, 120})
      best_after(streams, collapse(streams / 10), 100);
    const double before = best_after(60, 1, 0);
    ck_assert_double_eq_tol(before, 60, 20);
    for (int spell = 0; spell < 20; ++spell) best_after(4 + spell % 3, 1 + spell % 4 / 3.0, 0);
    ck_assert_double_eq_tol(best_after(4, 1, 0), before, 6);
    // The same where the jobs end one by one.
    for (int streams = 50; streams > 4; --streams) best_after(streams, 1 + streams % 4 / 4.0, 0);
    ck_assert_double_gt(best_after(4, 1, 0), before / 3);
  });
}
