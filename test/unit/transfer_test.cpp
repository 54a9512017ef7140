// Who gets a transfer slot.

#include <algorithm>
#include <random>

#include "steered_site.hpp"
#include "unit.hpp"

using namespace iogate;
using service::ClientId;
using unit::kMonitored;
using unit::SteeredSite;

namespace {

std::vector<ClientId> ask_many(SteeredSite& site, int count, uid_t uid,
                               const service::Transfer& request = {}) {
  std::vector<ClientId> ids(count);
  for (ClientId& id : ids) id = site.ask(uid, request);
  return ids;
}

int granted(const SteeredSite& site, const std::vector<ClientId>& ids) {
  return static_cast<int>(
      std::ranges::count_if(ids, [&](ClientId id) { return site.granted.contains(id); }));
}

void replace_oldest(SteeredSite& site, int times) {
  for (int i = 0; i < times; ++i) site.end(*site.granted.begin());
}

}  // namespace

TEST(transfer, slots_go_in_order_and_return_with_their_connection) {
  SteeredSite site("Slots=2");
  const std::vector<ClientId> ids = ask_many(site, 4, 1);
  ck_assert(site.granted == std::set({ids[0], ids[1]}));
  ASSERT_TEXT(site.reasons[ids[3]], "se1: 2 of 2 transfer slots are held, and 2 more are wanted");
  site.end(ids[2]);
  site.end(ids[0]);
  ck_assert(site.granted == std::set({ids[1], ids[3]}));
}

TEST(transfer, a_latecomer_does_not_wait_behind_another_users_queue) {
  SteeredSite site("Slots=4");
  ask_many(site, 50, 1);
  const std::vector<ClientId> late = ask_many(site, 50, 2);
  replace_oldest(site, 2);
  ck_assert_int_eq(granted(site, late), 2);
  replace_oldest(site, 10);
  ck_assert_int_eq(granted(site, late), 2);
}

TEST(transfer, users_take_turns_at_a_single_slot) {
  SteeredSite site("Slots=1");
  const std::vector<ClientId> first = ask_many(site, 5, 1);
  ask_many(site, 5, 2);
  for (int turn = 0; turn < 8; ++turn, replace_oldest(site, 1)) {
    ck_assert_int_eq(granted(site, first), 1 - turn % 2);
  }
}

TEST(transfer, vos_get_their_shares_however_many_users_they_have) {
  SteeredSite site("Slots=8 Shares=atlas:75,cms:25");
  std::vector<ClientId> cms;
  for (uid_t uid = 10; uid < 50; ++uid) cms.push_back(site.ask(uid, {.account = "cms"}));
  ck_assert_int_eq(granted(site, cms), 8);
  ask_many(site, 40, 1, {.account = "atlas"});
  replace_oldest(site, 12);
  ck_assert_int_eq(granted(site, cms), 2);
}

TEST(transfer, a_wide_request_keeps_its_turn_and_one_over_the_limit_runs_alone) {
  for (const int streams : {3, 9}) {
    SteeredSite site("Slots=4");
    ask_many(site, 30, 1);
    const ClientId wide = site.ask(2, {.streams = streams});
    replace_oldest(site, std::min(streams, 4));
    ck_assert(site.granted.contains(wide));
    ck_assert_int_eq(site.figures().held, std::max(streams, 4));
  }
}

TEST(transfer, what_other_jobs_use_comes_off_the_limit_but_a_holders_own_streams_do_not) {
  SteeredSite site("Slots=6");
  site.ask(1, {.job = 7});
  site.steps = {{7, {1}}, {8, {3}}};
  site.run(1);
  ck_assert_int_eq(site.figures().limit, 3);
  site.steps[8].streams = 40;
  site.run(1);
  ck_assert_int_eq(site.figures().limit, 1);
}

TEST(transfer, the_limit_follows_the_capacity_down_and_up) {
  SteeredSite site(std::string("Slots=12") + kMonitored);
  double optimum = 12;
  site.load = [&] { return site.figures().held / optimum; };
  const auto work_for = [&](int seconds) {
    for (int i = 0; i < 2 * seconds; ++i, site.run(0.5)) {
      site.ask(1);
      if (site.figures().awaited > 5) replace_oldest(site, 1);
    }
  };
  ask_many(site, 30, 1);
  for (const double capacity : {12, 4, 12}) {
    optimum = capacity;
    work_for(40);
    ck_assert_double_eq_tol(site.figures().held, capacity, 1.01);
  }
}

TEST(transfer, only_a_closed_se_has_no_slot) {
  SteeredSite site(std::string("Slots=8") + kMonitored);
  site.load = [] { return 50; };
  site.run(10);
  ck_assert_int_eq(granted(site, ask_many(site, 3, 1)), 1);
  site.overrides.entries = {{"se1", Overrides::Action::kClose}};
  site.run(1);
  replace_oldest(site, 1);
  site.run(5);
  ck_assert(site.granted.empty());
  ASSERT_TEXT(site.steering.room().storage[0].obstacle, "closed by an admin");
  site.overrides.entries = {{"se1", Overrides::Action::kOpen}};
  site.run(2);
  ck_assert_int_eq(site.figures().limit, 8);
}

TEST(transfer, one_file_is_spread_out_and_other_files_pass_it) {
  SteeredSite site("Slots=9 Root=/store", "iogate_same_file=2,iogate_same_file_window=4");
  std::vector<ClientId> hot = ask_many(site, 3, 1, {.file_path = "/hot"});
  hot.push_back(site.ask(2, {.file_host = "door", .file_path = "/store/hot"}));
  ck_assert_int_eq(granted(site, {site.ask(1, {.file_path = "/other"})}), 1);
  site.run(3.5);
  ck_assert_int_eq(granted(site, hot), 2);
  site.run(1);
  ck_assert_int_eq(granted(site, hot), 4);
}

TEST(transfer, readers_do_not_pile_up_on_a_file_that_has_slowed_down) {
  SteeredSite site("Slots=100", "iogate_same_file_window=3");
  ask_many(site, 200, 1, {.file_path = "/hot"});
  std::map<ClientId, Time> began;
  for (int i = 0; i < 80; ++i, site.run(0.25)) {
    for (const ClientId id : std::set(site.granted)) {
      if (site.now - began.try_emplace(id, site.now).first->second >= Seconds(3)) site.end(id);
    }
  }
  ck_assert_int_ge(began.size(), 38);
  site.run(20);
  ck_assert_int_eq(site.figures().held, 7);
}

TEST(transfer, an_idle_holder_lends_its_slot_to_other_users_first) {
  SteeredSite site("Slots=2", "iogate_max_wait=200");
  site.ask(1);
  const ClientId busy = site.ask(1);
  const ClientId own = site.ask(1);
  const ClientId other = site.ask(2);
  double bytes = 0;
  const auto keep_moving = [&](int seconds) {
    for (int i = 0; i < seconds; ++i, site.run(1)) {
      site.steering.transfer(busy, {1}, {.is_running = true, .bytes = bytes += 1e4}, site.now);
    }
  };
  keep_moving(58);
  ck_assert_int_eq(granted(site, {own, other}), 0);
  keep_moving(4);
  ck_assert(site.granted.contains(other));
  site.end(other);
  keep_moving(130);
  ck_assert(!site.granted.contains(own));
  keep_moving(10);
  ck_assert(site.granted.contains(own));
}

TEST(transfer, a_command_that_runs_already_is_counted_over_the_limit) {
  SteeredSite site("Slots=1");
  ask_many(site, 2, 1, {.is_running = true});
  ck_assert_int_eq(site.figures().held, 2);
  ck_assert_int_eq(granted(site, {site.ask(2)}), 0);
}

TEST(transfer, nobody_waits_in_observe_mode_or_for_an_se_that_is_gone) {
  SteeredSite observed("Slots=1", "iogate_mode=observe");
  ck_assert_int_eq(granted(observed, ask_many(observed, 5, 1)), 5);
  SteeredSite site("Slots=1");
  const std::vector<ClientId> ids = ask_many(site, 3, 1, {.file_path = "/a"});
  site.configure("StorageName=se2 Slots=1");
  ck_assert_int_eq(granted(site, ids), 3);
  ASSERT_TEXT(site.reasons[site.ask(1, {.storage = "se1"})], "no SE is named 'se1'");
  for (const ClientId id : ids) site.end(id);
}

TEST(transfer, a_transfer_says_nothing_about_another_users_job) {
  SteeredSite site("Slots=4");
  site.steps = {{7, {2}}};
  site.ask(666, {.streams = 2, .job = 7});
  site.run(3);
  const LiveJobs live = site.steering.live_jobs(site.now, {});
  ck_assert(live.jobs.size() == 1 && live.jobs[0].uses == std::vector({LiveJobs::Use{0, 2}}));
}

TEST(transfer, random_requests_keep_the_limit_and_are_all_served_in_time) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const int slots = 1 + static_cast<int>(random() % 8);
    SteeredSite site(fmt::format("Slots={} Shares=a:90,b:10", slots), "iogate_same_file_running=2");
    std::set<ClientId> open;
    for (int round = 0; round < 150 || !open.empty(); ++round, site.run(0.25)) {
      ck_assert_msg(round < 2000, "seed %u: %zu transfers are stuck", seed, open.size());
      if (round < 150) {
        open.insert(site.ask(random() % 4, {.file_path = random() % 3 == 0 ? "/hot" : "",
                                            .streams = random() % 8 == 0 ? 5 : 1,
                                            .account = random() % 2 == 0 ? "a" : "b"}));
      }
      ck_assert(site.figures().held <= slots || site.granted.size() == 1);
      const std::set<ClientId> leaving = random() % 20 == 0 ? open : site.granted;
      if (leaving.empty() || random() % 3 == 0) continue;
      const ClientId id = *std::next(leaving.begin(), static_cast<int>(random() % leaving.size()));
      open.erase(id);
      site.end(id);
    }
    ck_assert_int_eq(site.figures().held + site.figures().awaited, 0);
  }
}
