#include "gate/policy/scouts.hpp"
#include "gate/policy/classify.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

constexpr Seconds kInterval{5};

Config config_of(const std::string& more = "") {
  return read_config("JobService=ctl1:7700\nStorageName=se1 Mount=/se1 " + more, "");
}

struct Site {
  Site() { read(0); }

  void read(double fill) {
    resources[0].observe({.state = LoadState::kNormal, .load = 0, .occupancy = Occupancy{fill}},
                         now);
  }
  /// Starts all that may, each of a kind of its own, and returns how many that were.
  int flood(std::uint32_t user = 1, int most = 1'000'000) {
    const Demand demand{.claims = {}, .files = {}, .user = user, .scouts = 0};
    int started = 0;
    for (; started < most && !scouts.batch_of(demand, resources, now).is_full(); ++started) {
      running.push_back(static_cast<JobId>(running.size()));
      scouts.start(running.back(), demand, running.back(), now);
    }
    return started;
  }
  /// Lets an interval pass, after which the nodes report these streams for each job, if any.
  void poll(std::optional<double> streams, double fill = 0) {
    now += kInterval;
    read(fill);
    for (const JobId id : running) {
      if (streams) scouts.measure({id, kInterval, {{0, *streams}}}, now);
    }
    scouts.advance(now);
  }

  const Config config = config_of();
  std::vector<Resource> resources = resources_of(config);
  Scouts scouts{kInterval};
  std::vector<JobId> running;
  Time now{Seconds(1000)};
};

bool is_scout(const Config& config, std::string_view comment = "") {
  return Classifier(config).classify(comment, {.name = "skim"}).demand.is_scout();
}

}  // namespace

TEST(scouts, are_the_jobs_that_nothing_is_known_about) {
  ck_assert(is_scout(config_of()));
  ck_assert(!is_scout(config_of(), "IOWeight=0"));
  ck_assert(!is_scout(config_of("\nRuleName=skims JobName=skim IOWeight=1")));
  ck_assert(!is_scout(config_of("\nLearn=no")));
  ck_assert(!is_scout(config_of("Slots=8")));
}

TEST(scouts, find_the_se_of_a_tagged_job_that_names_none) {
  const Config config = config_of("\nStorageName=home Mount=/home");
  ck_assert(is_scout(config, "IOWeight=0.8") && is_scout(config, "IOStreams=1"));
  ck_assert(!is_scout(config, "IOWeight=0.8; StorageElement=home"));
  ck_assert(!is_scout(config, "IOWeight=0") && !is_scout(config_of(), "IOWeight=0.8"));

  Costs costs;
  costs.add(array_key(0, 7), {.uses = {{"home", 1}}});
  const Demand demand =
      Classifier(config).classify("IOWeight=0.5", {.costs = &costs, .first_id = 7}).demand;
  ck_assert(!demand.is_scout() && demand.io_bound() && demand.claims.at(0).slots == 0.5F);
  ck_assert(demand.claims.at(0).resource == config.find_storage("home"));
}

TEST(scouts, are_unmeasured_until_they_are_old_enough_to_tell) {
  Site site;
  site.flood(1, 2);
  site.scouts.measure({0, kInterval / 10, {{0, 0.2}}}, site.now);
  ck_assert(site.scouts.unmeasured_of(1) == 2 && site.scouts.unmeasured_of(2) == 0);
  site.poll(1);
  ck_assert_int_eq(site.scouts.unmeasured_of(1), 0);
}

TEST(scouts, light_jobs_all_run_within_ten_polls_whatever_their_names) {
  Site site;
  ck_assert_int_eq(site.flood(), 4);
  constexpr int kJobs = 100'000;
  for (int polls = 1; polls < 10; ++polls) {
    site.poll(0.01);
    site.flood(1, kJobs - static_cast<int>(site.running.size()));
  }
  ck_assert_uint_eq(site.running.size(), kJobs);
}

TEST(scouts, heavy_ones_stop_their_users_flood_once_the_storage_is_full) {
  Site site;
  site.flood();
  site.poll(1, 0.5);
  ck_assert_int_eq(site.flood(), 4);
  site.poll(1, 1.1);
  ck_assert_int_eq(site.flood(), 0);
  ck_assert_int_eq(site.flood(2), 4);
  for (JobId id = 0; id < 5; ++id) site.scouts.end(id, site.now);
  ck_assert_int_eq(site.flood(), 1);
}

TEST(scouts, light_jobs_of_the_past_do_not_vouch_for_a_new_flood) {
  Site site;
  for (int polls = 0; polls < 24; ++polls) {
    if (polls < 4) site.flood();
    site.poll(0);
  }
  ck_assert_int_le(site.flood(), 5);
}

TEST(scouts, nothing_is_held_while_the_nodes_or_the_monitor_are_silent) {
  Site site;
  site.flood();
  site.poll({});
  site.poll({});
  ck_assert_int_eq(site.flood(1, 500), 500);
  site.poll(1);
  ck_assert_int_eq(site.flood(2), 4);
  site.now += site.config.stale_after;
  ck_assert_int_eq(site.flood(2, 500), 500);
}
