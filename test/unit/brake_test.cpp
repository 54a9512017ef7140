// Which steps the brake pauses, and for how long.

#include <random>

#include "steer/pause_limits.hpp"
#include "steered_site.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::kMonitored;
using unit::SteeredSite;

namespace {

const std::string kBraked = std::string("Slots=4 Brake=yes") + kMonitored;

/// Adds readers with the ids from 1, and a load that is 1 at `optimum` streams.
void add_readers(SteeredSite& site, service::ClientId count, std::optional<double> optimum = 4) {
  for (service::ClientId id = 1; id <= count; ++id) site.steps[id] = {};
  if (optimum) site.load = [&site, best = *optimum] { return site.running_streams() / best; };
}

double all_pauses(const SteeredSite& site) {
  double seconds = 0;
  for (const auto& [id, step] : site.steps)
    seconds += step.paused.count() + (step.paused_at ? 1 : 0);
  return seconds;
}

}  // namespace

TEST(brake, readers_take_even_turns_at_the_optimum_and_no_pause_is_long) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const int optimum = 2 + static_cast<int>(random() % 6);
    const int readers = 2 * optimum + static_cast<int>(random() % 10);
    SteeredSite site(fmt::format("Slots={} Brake=yes{}", optimum, kMonitored));
    add_readers(site, readers, optimum);
    site.run(10);
    double sum = 0;
    for (int i = 0; i < 400; ++i, site.run(0.25)) sum += site.running_streams();
    ck_assert_double_eq_tol(sum / 400, optimum, 0.1 * optimum);
    for (const auto& [id, step] : site.steps) {
      ck_assert(step.longest_pause <= service::kLongestPause);
      const Seconds paused = step.paused + (site.now - step.paused_at.value_or(site.now));
      const double fair = 110.0 * optimum / readers;
      ck_assert_double_eq_tol(110 - paused.count(), fair, 0.2 * fair);
    }
  }
}

TEST(brake, it_is_off_by_default_and_idle_without_an_overload) {
  SteeredSite off(std::string("Slots=4") + kMonitored);
  add_readers(off, 20);
  off.run(20);
  SteeredSite ample(kBraked);
  add_readers(ample, 20, 100);
  ample.run(20);
  ck_assert_double_eq(all_pauses(off) + all_pauses(ample), 0);
}

TEST(brake, with_no_load_figure_it_waits_until_well_past_the_budget) {
  SteeredSite site("Slots=4 Brake=yes");
  add_readers(site, 6, {});
  site.run(20);
  ck_assert_double_eq(all_pauses(site), 0);
  site.steps[7] = {};
  site.run(3);
  ck_assert_double_eq(site.running_streams(), 4);
}

TEST(brake, a_monitor_that_falls_silent_pauses_nobody) {
  SteeredSite site(kBraked);
  add_readers(site, 20, {});
  site.run(60);
  ck_assert_double_eq(all_pauses(site), 0);
}

TEST(brake, it_lets_go_when_demand_fits) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  site.run(10);
  ck_assert(site.steering.braking().storage == std::vector<std::string>{"se1"});
  for (service::ClientId id = 4; id <= 12; ++id) site.steps[id].streams = 0;
  site.run(1);
  ck_assert_int_eq(site.figures().paused, 0);
  site.run(10);
  ck_assert(site.steering.braking().storage.empty());
}

TEST(brake, some_jobs_are_never_paused) {
  SteeredSite site(kBraked + "\nRuleName=urgent JobName=urgent Brake=no");
  add_readers(site, 12);
  site.steps[1].streams = 0.3;
  site.steps[2].name = "urgent";
  site.steps[3].allowance = Seconds(0);
  site.steps[4].allowance.reset();
  site.ask(1, {.job = 5});
  site.run(30);
  for (const auto& [id, step] : site.steps) ck_assert((step.paused > Seconds(0)) == (id > 5));
}

TEST(brake, a_slot_ends_its_holders_pause) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  site.run(3);
  ck_assert(site.steps[1].paused_at.has_value());
  site.ask(1, {.job = 1});
  ck_assert(!site.steps[1].paused_at.has_value());
}

TEST(brake, a_job_is_paused_no_longer_than_its_allowance) {
  SteeredSite site(kBraked);
  add_readers(site, 12);
  for (auto& [id, step] : site.steps) step.allowance = Seconds(12);
  site.run(120);
  for (const auto& [id, step] : site.steps) ck_assert_double_le(step.paused.count(), 12.25);
  ck_assert_double_eq(site.running_streams(), 12);
  ck_assert_double_eq(service::pause_allowance(Seconds(600), Seconds(500)).count(), 60);
  ck_assert_double_eq(service::pause_allowance(Seconds(600), Seconds(100)).count(), 0);
}

TEST(brake, a_load_that_pauses_do_not_lower_halts_nobody) {
  SteeredSite foreign(std::string("Slots=16 Brake=yes") + kMonitored);
  add_readers(foreign, 16);
  foreign.load = [] { return 3; };
  foreign.run(30);
  ck_assert_double_eq(foreign.running_streams(), 4);
  SteeredSite files("Slots=8 Brake=yes Monitor=xrootd Url=root://se1 OptimalStreams=8");
  add_readers(files, 24);
  files.load = [] { return 24.0 / 8; };
  files.run(30);
  ck_assert_double_eq(files.running_streams(), 8);
}

TEST(brake, observe_mode_only_counts) {
  SteeredSite site(kBraked, "iogate_mode=observe");
  add_readers(site, 12);
  site.run(30);
  ck_assert_double_eq(all_pauses(site) + site.figures().paused_for.count(), 0);
  ck_assert_int_eq(site.figures().paused, 8);
  Seconds sum{0};
  for (const service::JobUsage& job : site.steering.jobs(site.now)) sum += job.would_pause.total;
  ck_assert_double_eq_tol(sum.count(), 8 * 29, 16);
}
