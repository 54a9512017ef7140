// The nodes stand in for a site's monitor that fails.

#include "monitor/control/guard.hpp"

#include <fmt/format.h>

#include <functional>

#include "common/state/limits.hpp"
#include "tools/sim/model/random.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

constexpr Seconds kPoll{5};
constexpr double kSlots = 80;

/// Jobs of one stream each, on storage that collapses past `knee`. One ends at each poll, and
/// waiting ones take the room that the guard leaves.
struct Site {
  explicit Site(std::uint64_t seed) : random(seed), knee(std::round(random.uniform(5, 12))) {}

  void run(int polls) {
    for (; polls > 0; --polls, now += kPoll) {
      const double crowding = std::max(jobs / knee, 1.0);
      const double slowdown = crowding * crowding * random.factor(0.03);
      const slowdown::Felt felt{jobs, 0, std::max(slowdown, 1.0), 1 / slowdown, jobs, now, hangs};
      const RoomEvidence seen{.load = monitor(jobs / knee), .own_streams = jobs};
      by_site = next_room(config, 0, by_site, seen);
      const Usage usage{.slots_used = jobs,
                        .running = static_cast<int>(jobs),
                        .held_for_budget = 100,
                        .started = started,
                        .io_running = static_cast<int>(jobs)};
      room = guard.oversee(by_site, seen, nodes_report ? std::optional(felt) : std::nullopt, usage,
                           now);
      admit();
    }
  }

  void admit() {
    const Limits limits = limits_of(config, 0, room, {});
    double free = limits.budget - jobs;
    if (limits.occupancy) free = std::min(free, limits.occupancy->room + 0.5);
    const double starts = limits.load_blocks() ? 0 : std::clamp(std::floor(free + 1), 0.0, 4.0);
    if (!hangs) jobs = std::max(jobs - 1, 0.0);
    const double more =
        std::min(starts, std::max(std::floor(hangs ? free : limits.budget - jobs), 0.0));
    jobs += more;
    started += static_cast<std::uint64_t>(more);
  }

  const Config config =
      read_config(fmt::format("JobService=ctl1:7700\nStorageName=se1 Mount=/se1 Slots={} "
                              "Monitor=json Url=file:///load LoadPath=/load",
                              kSlots),
                  "");
  control::Guard guard{config, 0};
  sim::Random random;
  double knee;
  /// From the true load to what the site's monitor says.
  std::function<std::optional<double>(double)> monitor = [](double load) { return load; };
  bool nodes_report = true;
  bool hangs = false;
  double jobs = 1;
  std::uint64_t started = 0;
  Room by_site;
  Room room;
  Time now{Seconds(1000)};
};

void for_seeds(const std::function<void(Site&)>& test) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Site site(seed);
    test(site);
  }
}

void expect_near_knee(Site& site) {
  for (int poll = 0; poll < 200; ++poll) {
    site.run(1);
    ck_assert(site.room.is_felt);
    ck_assert_double_eq_tol(site.jobs / site.knee, 1.1, 0.5);
  }
}

}  // namespace

TEST(guard, leaves_a_sound_monitor_in_charge) {
  for_seeds([](Site& site) {
    for (int poll = 0; poll < 500; ++poll) {
      site.run(1);
      ck_assert(!site.room.is_felt);
    }
  });
}

TEST(guard, stands_in_for_one_that_is_stuck_or_reads_zero) {
  for (const double stuck : {0.0, 0.3}) {
    for_seeds([stuck](Site& site) {
      site.monitor = [stuck](double) { return stuck; };
      site.run(100);
      expect_near_knee(site);
      ASSERT_CONTAINS(site.room.budget_reason, "missed an overload");
    });
  }
}

TEST(guard, stands_in_while_one_is_silent) {
  for_seeds([](Site& site) {
    site.monitor = [](double) { return std::nullopt; };
    site.run(100);
    expect_near_knee(site);
    site.monitor = [](double load) { return load; };
    site.run(1);
    ck_assert(!site.room.is_felt);
  });
}

TEST(guard, a_load_over_high_holds_jobs_even_from_a_monitor_that_has_failed) {
  Site site(1);
  site.monitor = [](double) { return 0; };
  site.run(100);
  site.monitor = [](double) { return 3; };
  site.run(30);
  ck_assert_double_eq(site.jobs, 0);
}

TEST(guard, needs_the_nodes) {
  Site site(1);
  site.monitor = [](double) { return 0; };
  site.nodes_report = false;
  site.run(100);
  ck_assert(!site.room.is_felt && site.jobs == kSlots);
}

TEST(guard, a_server_that_hangs_gets_a_trial_job_now_and_then) {
  for_seeds([](Site& site) {
    site.run(100);
    site.monitor = [](double) { return std::nullopt; };
    site.hangs = true;
    const std::uint64_t before = site.started;
    site.run(60);
    ck_assert_uint_ge(site.started - before, 2);
    ck_assert_uint_le(site.started - before, 6);
    site.hangs = false;
    site.run(100);
    expect_near_knee(site);
  });
}

TEST(guard, remembers_a_failed_monitor_across_a_restart) {
  Site before(1);
  before.monitor = [](double) { return 0; };
  before.run(100);
  Site after(1);
  after.monitor = before.monitor;
  after.guard.restore(Json::parse(before.guard.save(before.now).dump()), after.now);
  after.run(10);
  expect_near_knee(after);
}
