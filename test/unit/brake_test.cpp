// Which jobs the brake pauses, and for how long.

#include <random>

#include "common/service/pause_limits.hpp"
#include "steered_site.hpp"
#include "unit.hpp"

using namespace iogate;
using service::ClientId;
using unit::kMonitored;
using unit::SteeredSite;

namespace {

const std::string kBraked = std::string("Slots=4 Brake=yes") + kMonitored;

/// Adds readers with the next ids, which begin at 1.
void add_readers(SteeredSite& site, int count, const SteeredSite::Step& step = {}) {
  for (int i = 0; i < count; ++i) site.steps.emplace(site.steps.size() + 1, step);
}

void peak_at(SteeredSite& site, double optimum) {
  site.load = [&site, optimum] { return site.running_streams() / optimum; };
}

double all_pauses(const SteeredSite& site) {
  double seconds = 0;
  for (const auto& [id, step] : site.steps) seconds += site.paused_seconds(id);
  return seconds;
}

/// Runs for that long, and gives the mean of the streams that ran, by user.
std::map<uid_t, double> mean_streams(SteeredSite& site, double seconds) {
  std::map<uid_t, double> streams;
  for (const auto& [id, step] : site.steps)
    streams[step.uid] += step.streams * (1 + site.paused_seconds(id) / seconds);
  site.run(seconds);
  for (const auto& [id, step] : site.steps)
    streams[step.uid] -= step.streams * site.paused_seconds(id) / seconds;
  return streams;
}

}  // namespace

TEST(brake, readers_take_short_and_even_turns_at_the_optimum) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const int optimum = 2 + static_cast<int>(random() % 6);
    const int readers = 2 * optimum + static_cast<int>(random() % 10);
    SteeredSite site(fmt::format("Slots={} Brake=yes{}", optimum, kMonitored));
    add_readers(site, readers);
    peak_at(site, optimum);
    site.run(10);
    for (auto& [id, step] : site.steps) step.longest_pause = {};
    for (int i = 0; i < 100; ++i, site.run(0.37))
      ck_assert_double_eq(site.running_streams(), optimum);
    // Within any five seconds, each job gets about its share.
    std::map<ClientId, double> before;
    for (const auto& [id, step] : site.steps) before[id] = site.paused_seconds(id);
    site.run(5);
    for (const auto& [id, step] : site.steps) {
      ck_assert_double_le(step.longest_pause.count(), std::max(1.0, 0.35 * readers / optimum));
      const double fair = 5.0 * optimum / readers;
      ck_assert_double_eq_tol(5 - (site.paused_seconds(id) - before[id]), fair, 0.25 * fair);
    }
  }
}

TEST(brake, the_nodes_overload_is_met_between_polls_and_late_readings_cut_no_deeper) {
  SteeredSite site(kBraked);
  site.configure("JobService=ctl1:7700\nStorageName=se1 Mount=/se1 Brake=yes");
  add_readers(site, 30);
  site.best = 10;
  site.load = [] { return 0.0; };
  site.run(6.1);
  ck_assert_double_eq(site.running_streams(), 30);
  site.load = [] { return 3.0; };
  site.run(0.6);
  ck_assert_double_le(site.running_streams(), 10);
  ck_assert_double_eq_tol(mean_streams(site, 3).at(1), 9.5, 0.6);
}

TEST(brake, no_pause_is_long_however_many_read) {
  SteeredSite site(kBraked);
  add_readers(site, 400);
  peak_at(site, 4);
  site.run(4);
  ck_assert_double_lt(mean_streams(site, 6).at(1), 20);
  for (const auto& [id, step] : site.steps)
    ck_assert_double_le(step.longest_pause.count(), service::kLongestPause.count() + 1e-3);
}

TEST(brake, it_is_off_by_default_and_idle_without_an_overload) {
  SteeredSite off(std::string("Slots=4") + kMonitored);
  add_readers(off, 20);
  peak_at(off, 4);
  off.run(20);
  SteeredSite ample(kBraked);
  add_readers(ample, 20);
  peak_at(ample, 100);
  ample.run(20);
  ck_assert_double_eq(all_pauses(off) + all_pauses(ample), 0);
}

TEST(brake, with_no_load_figure_it_waits_until_well_past_the_budget) {
  SteeredSite site("Slots=4 Brake=yes");
  add_readers(site, 6);
  site.run(20);
  ck_assert_double_eq(all_pauses(site), 0);
  add_readers(site, 1);
  site.run(3);
  ck_assert_double_eq(site.running_streams(), 4);
}

TEST(brake, a_monitor_that_falls_silent_pauses_nobody) {
  SteeredSite site(kBraked);
  add_readers(site, 20);
  site.run(60);
  ck_assert_double_eq(all_pauses(site), 0);
}

TEST(brake, it_lets_go_when_demand_fits) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  peak_at(site, 4);
  site.run(10);
  ck_assert(site.steering.braking().storage == std::vector<std::string>{"se1"});
  for (ClientId id = 4; id <= 12; ++id) site.steps[id].streams = 0;
  site.run(1);
  ck_assert_int_eq(site.figures().paused, 0);
  site.run(10);
  ck_assert(site.steering.braking().storage.empty());
}

TEST(brake, some_jobs_are_never_paused) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  peak_at(site, 6);
  site.steps[1].streams = 0.3;
  site.gate[2].may_be_paused = false;
  site.gate[3].most = {};
  site.steps[4].can_be_paused = false;
  site.ask(1, {.job = 5});
  // A slot does not cover a job that reads with many more streams beside it.
  site.ask(1, {.job = 6});
  site.steps[6].streams = 4;
  site.run(30);
  for (const auto& [id, step] : site.steps) ck_assert((step.paused > Seconds(0)) == (id > 5));
}

TEST(brake, a_slot_ends_its_holders_pause) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  peak_at(site, 4);
  for (int i = 0; i < 100 && !site.steps[1].paused_at; ++i) site.run(0.1);
  ck_assert(site.steps[1].paused_at.has_value());
  site.ask(1, {.job = 1});
  ck_assert(!site.steps[1].paused_at.has_value());
}

TEST(brake, a_user_under_an_equal_share_is_never_slowed_whoever_else_can_be) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const int culprits = 1 + static_cast<int>(random() % 3);
    const int optimum = 2 * (culprits + 1) + static_cast<int>(random() % 6);
    SteeredSite site(fmt::format("Slots={} Brake=yes{}", optimum, kMonitored));
    add_readers(site, 1, {.uid = 9});
    for (uid_t uid = 1; uid <= static_cast<uid_t>(culprits); ++uid) {
      const bool is_wide = random() % 2 == 0;
      add_readers(site, is_wide ? 3 : 24,
                  {.streams = is_wide ? 8.0 : 1,
                   .uid = uid,
                   .job = is_wide ? std::optional(100 + uid) : std::nullopt,
                   .can_be_paused = random() % 3 != 0});
    }
    site.load = [&] {
      return site.running_streams() / optimum * std::uniform_real_distribution(0.8, 1.2)(random);
    };
    site.run(120);
    ck_assert_msg(site.paused_seconds(1) == 0, "seed %u", seed);
  }
}

TEST(brake, users_share_the_streams_equally_within_their_vos_shares) {
  SteeredSite site(fmt::format("Slots=24 Brake=yes Shares=a:75,b:25{}", kMonitored));
  add_readers(site, 60, {.uid = 1});
  add_readers(site, 10, {.streams = 2, .uid = 2});
  add_readers(site, 2, {.uid = 3});
  add_readers(site, 30, {.uid = 4});
  for (const auto& [id, step] : site.steps) site.gate[id].vo = step.uid == 4 ? "b" : "a";
  peak_at(site, 24);
  site.run(15);
  const std::map<uid_t, double> streams = mean_streams(site, 20);
  ck_assert_double_eq_tol(streams.at(1), 8, 1);
  ck_assert_double_eq_tol(streams.at(2), 8, 1);
  ck_assert_double_eq_tol(streams.at(3), 2, 1e-9);
  ck_assert_double_eq_tol(streams.at(4), 6, 1);
}

TEST(brake, transfers_that_wait_get_their_users_share_from_those_who_just_read) {
  SteeredSite site("Slots=8 Brake=yes");
  add_readers(site, 30);
  for (int i = 0; i < 20; ++i) site.ask(2);
  for (int i = 0; i < 8; ++i, site.run(1)) site.end(*site.granted.begin());
  ck_assert_double_eq_tol(mean_streams(site, 10).at(1), 4, 0.1);
  ck_assert_int_eq(site.figures().held, 4);
}

TEST(brake, the_steps_of_a_wide_job_stop_together_and_leave_the_storage_idle_most_of_the_time) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SteeredSite site(fmt::format("Slots=6 Brake=yes{}", seed == 0 ? "" : kMonitored));
    add_readers(site, 3, {.streams = 8, .job = 7});
    add_readers(site, 1, {.streams = 0, .job = 7});
    add_readers(site, 1, {.uid = 2});
    // Each reading finds it either collapsed or idle.
    if (seed > 0) peak_at(site, 6);
    site.run(5 + 0.13 * seed);
    for (int span = 0; span < 60; ++span) {
      const double streams = mean_streams(site, 5).at(1);
      ck_assert_msg(streams > 1 && streams < 8, "seed %u, span %d: %g", seed, span, streams);
    }
    for (ClientId id = 2; id <= 4; ++id) ck_assert(site.steps[id].paused == site.steps[1].paused);
  }
}

TEST(brake, it_lets_go_of_a_load_that_it_does_not_lower_and_tries_again_later) {
  for (const double pinned : {1.05, 1.5, 4.0}) {
    for (const bool comes_first : {false, true}) {
      SteeredSite site(kBraked);
      site.load = [pinned] { return pinned; };
      if (comes_first) site.run(20);
      add_readers(site, 12);
      site.run(300);
      ck_assert_msg(all_pauses(site) < (pinned < 1.1 ? 0.5 : 0.2) * 12 * 300, "%g", pinned);
      peak_at(site, 12 / pinned / 3);
      site.run(45);
      ck_assert_double_lt(mean_streams(site, 10).at(1), 12 / pinned / 3 + 1.1);
    }
  }
}

TEST(brake, it_lets_go_when_others_take_over_an_overload_that_it_had_ended) {
  SteeredSite site(kBraked);
  add_readers(site, 24);
  peak_at(site, 4);
  site.run(30);
  site.load = [] { return 2; };
  site.run(60);
  ck_assert_double_gt(mean_streams(site, 120).at(1), 0.8 * 24);
}

TEST(brake, it_holds_on_while_it_lowers_a_load_that_stays_high) {
  SteeredSite site(kBraked);
  add_readers(site, 24);
  site.load = [&] { return 2 + site.running_streams() / 4; };
  site.run(10);
  ck_assert_double_lt(mean_streams(site, 300).at(1), 4);
}

TEST(brake, it_waits_for_a_collapse_to_drain_and_then_releases_no_crowd) {
  SteeredSite site(kBraked);
  add_readers(site, 32);
  // The storage works off what was asked for before the pauses, slowly at first.
  const Time began = site.now;
  double most_afterwards = 0;
  site.load = [&] {
    const double passed = (site.now - began).count();
    if (passed < 14) return 8 - std::max(passed - 4, 0.0) * 0.4;
    most_afterwards = std::max(most_afterwards, site.running_streams());
    return site.running_streams() / 4;
  };
  site.run(5);
  ck_assert_double_lt(mean_streams(site, 9).at(1), 4);
  site.run(10);
  ck_assert_double_gt(mean_streams(site, 10).at(1), 3.4);
  ck_assert_double_le(most_afterwards, 6);
}

TEST(brake, a_controller_takes_paused_steps_for_demand) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  peak_at(site, 4);
  site.run(10);
  Usage usage;
  site.figures().add_to(usage);
  ck_assert_int_ge(usage.held_for_budget, 6);
}

TEST(brake, a_controller_sees_a_lasting_excess_and_not_a_burst) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  const auto slots_seen = [&site] {
    Usage usage;
    usage.slots_used = 12;
    site.run(10);
    site.figures().add_to(usage);
    return usage.slots_used;
  };
  peak_at(site, 20);
  ck_assert_double_eq(slots_seen(), 12);
  peak_at(site, 4);
  ck_assert_double_gt(slots_seen(), 9);
  site.run(30);
  ck_assert_double_eq_tol(slots_seen(), 4, 0.5);
}

TEST(brake, it_allows_for_a_count_of_open_files) {
  SteeredSite site("Slots=8 Brake=yes Monitor=xrootd Url=root://se1 OptimalStreams=8");
  add_readers(site, 24);
  site.load = [] { return 24.0 / 8; };
  site.run(10);
  ck_assert_double_eq_tol(mean_streams(site, 100).at(1), 8, 0.1);
}

TEST(brake, observe_mode_only_counts) {
  SteeredSite site(kBraked, "iogate_mode=observe");
  add_readers(site, 12);
  peak_at(site, 4);
  site.run(30);
  ck_assert_double_eq(all_pauses(site) + site.figures().paused_for.count(), 0);
  ck_assert_int_eq(site.figures().paused, 8);
  Seconds sum{0};
  for (const service::JobUsage& job : site.steering.jobs(site.now)) sum += job.would_pause.total;
  ck_assert_double_eq_tol(sum.count(), 8 * 29, 16);
  for (const auto& [job, record] : site.gate) ck_assert(record.lost == LostTime{});
}

TEST(brake, another_mode_in_slurm_conf_ends_every_pause_and_wait_at_once) {
  for (const Mode mode : {Mode::kOff, Mode::kObserve}) {
    SteeredSite site(kBraked);
    add_readers(site, 12);
    peak_at(site, 4);
    site.overrides.entries = {{"se1", Overrides::Action::kClose}};
    site.run(5);
    const ClientId waiter = site.ask(2);
    ck_assert(site.running_streams() < 12 && site.granted.empty());
    site.steering.set_mode(mode);
    site.run(0.01);
    ck_assert(site.granted.contains(waiter));
    ck_assert_double_eq_tol(mean_streams(site, 10).at(1), 12, 1e-6);
    site.steering.set_mode(Mode::kEnforce);
    site.run(2);
    ck_assert_double_lt(site.running_streams(), 12);
  }
}
