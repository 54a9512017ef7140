// Users' shares of a contended SE, and the limits that an admin sets for one of them.

#include <random>

#include "fake_cluster.hpp"
#include "steered_site.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::FakeCluster;
using unit::FakeJob;
using unit::SteeredSite;

namespace {

constexpr Seconds kTwoPolls{2};
constexpr Seconds kLong{10000};
constexpr std::uint32_t kHeavy = 1;

void submit_many(FakeCluster& cluster, int count, const FakeJob& job) {
  while (count-- > 0) cluster.submit(job);
}

int running(const FakeCluster& cluster, const std::function<bool(const FakeJob&)>& counts) {
  return static_cast<int>(std::ranges::count_if(
      cluster.jobs, [&](const FakeJob& job) { return job.started && !job.ended && counts(job); }));
}

int running(const FakeCluster& cluster, std::uint32_t uid) {
  return running(cluster, [uid](const FakeJob& job) { return job.uid == uid; });
}

Overrides::Entry limit_of(std::optional<std::uint32_t> uid, const char* party, double slots) {
  return {.resource = "se1",
          .action = Overrides::Action::kLimit,
          .slots = slots,
          .reason = "small files",
          .uid = uid,
          .party = party};
}

}  // namespace

// CPUs are ample, so stock Slurm would start every job at once.
TEST(shares, a_user_under_an_equal_share_starts_within_two_polls) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned end) { return static_cast<std::uint32_t>(random() % end); };
    const std::uint32_t heavy_users = 1 + below(3);
    const std::uint32_t light_users = 1 + below(3);
    const std::uint32_t share = 2 + below(6);
    const std::uint32_t slots = share * (heavy_users + light_users);
    FakeCluster cluster(1000, fmt::format("Slots={} Pace=1", slots));
    cluster.load = 0;
    // The budget may be more than the storage bears.
    cluster.optimum = slots * (seed % 2 == 0 ? 1.2 : 0.9);
    for (std::uint32_t i = 0; i < 300; ++i) {
      cluster.submit({.cpus = 1 + below(3),
                      .runtime = Seconds(20 + below(100)),
                      .priority = 100,
                      .uid = 1 + below(heavy_users)});
    }
    cluster.run(Seconds(20));
    for (int round = 0; round < 8; ++round) {
      const std::size_t first = cluster.jobs.size();
      for (std::uint32_t user = 0; user < light_users; ++user) {
        submit_many(cluster, static_cast<int>(1 + below(share / 2)),
                    {.runtime = Seconds(1 + below(8)), .uid = 100 + user});
        cluster.run(Seconds(below(20) / 10.0));
      }
      cluster.run(Seconds(12));
      for (std::size_t id = first; id < cluster.jobs.size(); ++id) {
        ck_assert_msg(cluster.jobs[id].waited() <= kTwoPolls, "seed %u, round %d: %.1f s, %s", seed,
                      round, cluster.jobs[id].waited().count(), cluster.jobs[id].reason.c_str());
      }
    }
  }
}

TEST(shares, the_heavy_user_starts_nothing_until_the_total_fits) {
  FakeCluster cluster(100, "Slots=8 Pace=1");
  for (int i = 0; i < 30; ++i) cluster.submit({.runtime = Seconds(20 + 5 * i), .uid = kHeavy});
  cluster.run(Seconds(10));
  submit_many(cluster, 3, {.runtime = kLong, .uid = 2});
  cluster.run(kTwoPolls);
  ck_assert(running(cluster, kHeavy) == 8 && running(cluster, 2) == 3);
  ASSERT_CONTAINS(cluster.jobs[8].reason, "user's share");
  for (int before = 8; cluster.jobs[12].ended == std::nullopt; cluster.step()) {
    const int now = running(cluster, kHeavy);
    ck_assert_int_le(now, std::max(std::exchange(before, now), 5));
  }
  cluster.run(kTwoPolls);
  ck_assert_int_eq(running(cluster, kHeavy), 5);
}

TEST(shares, a_second_flood_gets_its_share_without_adding_to_an_overload) {
  for (const double optimum : {20.0, 100.0}) {
    FakeCluster cluster(100, "Slots=20 Pace=1");
    cluster.load = 0;
    cluster.optimum = optimum;
    submit_many(cluster, 40, {.runtime = Seconds(40), .uid = kHeavy});
    cluster.run(Seconds(10));
    submit_many(cluster, 40, {.runtime = kLong, .uid = 2});
    cluster.run(Seconds(10));
    ck_assert_int_eq(running(cluster, 2), optimum == 20 ? 1 : 10);
    cluster.run(Seconds(30));
    ck_assert_int_eq(running(cluster, 2), 10);
  }
}

TEST(shares, a_thousand_light_users_pass_the_budget_by_no_more_than_the_excess) {
  FakeCluster cluster(2000, "Slots=20 Pace=1");
  submit_many(cluster, 40, {.runtime = Seconds(40), .uid = kHeavy});
  cluster.run(Seconds(10));
  for (std::uint32_t user = 0; user < 1000; ++user)
    cluster.submit({.runtime = Seconds(3), .uid = 100 + user});
  double most = 0;
  for (int i = 0; i < 600; ++i, cluster.step()) {
    ck_assert_double_le(cluster.slots_in_use(), 20 + std::max(running(cluster, kHeavy) - 1, 0));
    most = std::max(most, cluster.slots_in_use());
  }
  ck_assert_double_gt(most, 30);
  ck_assert(cluster.run_to_end(Seconds(600)));
}

TEST(shares, an_overload_from_outside_or_a_closure_holds_everybody) {
  for (const bool is_closed : {false, true}) {
    FakeCluster cluster(100, "Slots=8 Pace=1");
    cluster.load = 0;
    cluster.optimum = 10;
    submit_many(cluster, 30, {.runtime = kLong, .uid = kHeavy});
    cluster.run(Seconds(10));
    if (is_closed) cluster.close_storage();
    if (!is_closed) cluster.load = 3;
    cluster.run(kTwoPolls);
    const JobId light = cluster.submit({.uid = 2});
    cluster.run(Seconds(20));
    ASSERT_CONTAINS(cluster.jobs[light].reason, is_closed ? "closed" : "load");
  }
}

TEST(shares, tiers_reservations_and_set_priorities_go_first) {
  const std::vector<FakeJob> kinds{
      {.tier = 2}, {.is_reserved = true}, {.priority = 9, .is_pinned = true}};
  for (FakeJob favoured : kinds) {
    FakeCluster cluster(100, "Slots=8 Pace=1");
    cluster.load = 3;
    cluster.run(kTwoPolls);
    favoured.uid = kHeavy;
    submit_many(cluster, 30, {.uid = 2});
    submit_many(cluster, 8, favoured);
    cluster.load = 0.7;
    cluster.run(Seconds(8));
    ck_assert_int_eq(running(cluster, kHeavy), 8);
  }
}

TEST(shares, without_them_slurms_order_stands) {
  for (const bool has_shares : {true, false}) {
    FakeCluster cluster(100,
                        fmt::format("Slots=8 Pace=1 UserShares={}", has_shares ? "yes" : "no"));
    submit_many(cluster, 40, {.uid = kHeavy});
    cluster.run(Seconds(5));
    const JobId light = cluster.submit({.uid = 2});
    ck_assert(cluster.run_to_end(Seconds(200)));
    ck_assert(has_shares == (cluster.jobs[light].started < cluster.jobs[39].started));
  }
}

TEST(shares, a_limit_holds_only_its_user_or_account_and_says_why) {
  FakeCluster cluster(100, "Slots=40 Pace=1");
  cluster.order(limit_of(kHeavy, "cy", 2));
  cluster.order(limit_of({}, "Physics", 3));
  cluster.run(kTwoPolls);
  submit_many(cluster, 10, {.runtime = kLong, .uid = kHeavy});
  submit_many(cluster, 10, {.runtime = kLong, .uid = 2, .account = "physics"});
  submit_many(cluster, 10, {.runtime = kLong, .uid = 3, .account = "physics"});
  submit_many(cluster, 10, {.runtime = kLong, .uid = 4});
  const JobId computes = cluster.submit({.weight = 0, .uid = kHeavy});
  cluster.run(Seconds(9));
  ck_assert(cluster.jobs[computes].started.has_value());
  // Not even iogate_max_wait gets a job past it.
  cluster.run(Seconds(5000));
  ck_assert_int_eq(running(cluster, kHeavy), 2);
  ck_assert_int_eq(running(cluster, [](const FakeJob& job) { return !job.account.empty(); }), 3);
  ck_assert_int_eq(running(cluster, 4), 10);
  ASSERT_CONTAINS(cluster.jobs[9].reason, "to 2 slots for this user: small files");
}

TEST(shares, a_limit_holds_transfers_too) {
  SteeredSite site("Slots=8");
  site.overrides.entries = {limit_of(kHeavy, "cy", 2)};
  site.run(1);
  std::vector<service::ClientId> ids(6);
  for (service::ClientId& id : ids) id = site.ask(kHeavy);
  const service::ClientId other = site.ask(2);
  ck_assert(site.granted == std::set({ids[0], ids[1], other}));
  ASSERT_CONTAINS(site.reasons[ids[2]], "small files");
  site.overrides.entries.clear();
  site.run(1);
  ck_assert_uint_eq(site.granted.size(), 7);
}

TEST(shares, a_limit_slows_running_jobs_on_storage_that_has_room) {
  SteeredSite site(std::string("Slots=100 Brake=yes") + unit::kMonitored);
  site.load = [] { return 0.1; };
  for (service::ClientId id = 1; id <= 12; ++id) site.steps[id].uid = id <= 8 ? kHeavy : 2;
  site.overrides.entries = {limit_of(kHeavy, "cy", 2)};
  site.run(10);
  for (int i = 0; i < 20; ++i, site.run(0.37)) ck_assert_double_eq(site.running_streams(), 2 + 4);
  for (service::ClientId id = 9; id <= 12; ++id) ck_assert_double_eq(site.paused_seconds(id), 0);
  site.overrides.entries.clear();
  site.run(3);
  ck_assert_double_eq(site.running_streams(), 12);
}

TEST(shares, a_light_users_transfer_does_not_wait_for_a_heavy_users_long_ones) {
  SteeredSite site("Slots=4");
  for (int i = 0; i < 20; ++i) site.ask(kHeavy);
  const service::ClientId light = site.ask(2);
  site.run(kTwoPolls.count());
  ck_assert(site.granted.contains(light));
  site.end(*site.granted.begin());
  ck_assert_uint_eq(site.granted.size(), 4);
}

TEST(shares, a_limit_is_stored_and_ends_on_time) {
  const Config config = read_config("StorageName=se1 Slots=4", "");
  const WallTime now = from_unix(1800000000);
  Overrides overrides;
  Overrides::Entry entry = limit_of(kHeavy, "cy", 5);
  overrides.add(entry, now);
  entry.slots = 2;
  entry.until = now + Seconds(60);
  overrides.add(entry, now);
  overrides.add(limit_of({}, "physics", 3), now);
  const Overrides stored = decode_overrides(encode_overrides(overrides));
  const std::vector<PartyLimit> limits = stored.by_resource(config, now).at(0).limits;
  ck_assert(limits == overrides.by_resource(config, now).at(0).limits);
  ck_assert(limits.size() == 2 && limits[0].slots == 2 &&
            limits[1].covers(7, account_key("PHYSICS")));
  ck_assert_uint_eq(stored.by_resource(config, now + Seconds(60)).at(0).limits.size(), 1);
}
