// Who gets a transfer slot.

#include <algorithm>
#include <random>

#include "monitor/daemon/job_watch.hpp"
#include "monitor/steer/storage_finder.hpp"
#include "steered_site.hpp"
#include "tools/transfer/locations.hpp"
#include "unit.hpp"

using namespace iogate;
using service::ClientId;
using service::Progress;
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
  ASSERT_TEXT(site.reasons[ids[3]], "se1: 2 of 2 transfer slots are held, with 2 more wanted");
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
  site.steps = {{7, {.streams = 1}}, {8, {.streams = 3}}};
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
  ASSERT_TEXT(site.steering.stream_room().storage[0].obstacle, "closed by an admin");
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
  // With shares, the other user would not have to wait for a loan.
  SteeredSite site("Slots=2 UserShares=no", "iogate_max_wait=200");
  const ClientId idle = site.ask(1);
  site.ask(1);
  const ClientId own = site.ask(1);
  const ClientId other = site.ask(2);
  site.show(idle, Progress::kBlocked);
  site.run(60);
  ck_assert_int_eq(granted(site, {own, other}), 0);
  site.show(idle, Progress::kIdle);
  ck_assert(site.granted.contains(other));
  site.end(other);
  site.run(198);
  ck_assert(!site.granted.contains(own));
  site.run(4);
  ck_assert(site.granted.contains(own));
}

TEST(transfer, a_command_that_runs_already_is_counted_over_the_limit) {
  SteeredSite site("Slots=1");
  ask_many(site, 2, 1, {.progress = Progress::kBusy});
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
  site.steps = {{7, {.streams = 2}}};
  site.ask(666, {.streams = 2, .job = 7});
  site.run(3);
  const LiveJobs live = site.steering.live_jobs(site.now, {});
  ck_assert(live.jobs.size() == 1 && live.jobs[0].uses == std::vector({LiveJobs::Use{0, 2}}));
}

TEST(transfer, random_requests_keep_the_limit_and_are_all_served_in_time) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const int slots = 1 + static_cast<int>(random() % 8);
    const bool has_user_shares = seed >= 30;
    SteeredSite site(fmt::format("Slots={} Shares=a:90,b:10 UserShares={}", slots,
                                 has_user_shares ? "yes" : "no"),
                     "iogate_same_file_running=2");
    // Light users may pass the limit by the others' excess, which is under what those could hold.
    const int excess = has_user_shares ? std::max(slots, 5) - 1 : 0;
    std::set<ClientId> open;
    for (int round = 0; round < 150 || !open.empty(); ++round, site.run(0.25)) {
      ck_assert_msg(round < 2000, "seed %u: %zu transfers are stuck", seed, open.size());
      if (round < 150) {
        open.insert(site.ask(random() % 4, {.file_path = random() % 3 == 0 ? "/hot" : "",
                                            .streams = random() % 8 == 0 ? 5 : 1,
                                            .account = random() % 2 == 0 ? "a" : "b"}));
      }
      ck_assert(site.figures().held <= slots + excess || site.granted.size() == 1);
      const std::set<ClientId> leaving = random() % 20 == 0 ? open : site.granted;
      if (leaving.empty() || random() % 3 == 0) continue;
      const ClientId id = *std::next(leaving.begin(), static_cast<int>(random() % leaving.size()));
      open.erase(id);
      site.end(id);
    }
    ck_assert_int_eq(site.figures().held + site.figures().awaited, 0);
  }
}

namespace {

/// Commands that each need all the others of their pipeline to be running.
struct Pipelines {
  struct Pipeline {
    std::vector<ClientId> stages;
    int ticks_left;
  };

  /// A tenth of a second passes. Returns how many pipelines moved data.
  int tick(SteeredSite& site) {
    site.run(0.1);
    const auto can_move = [&](const Pipeline& pipeline) {
      return granted(site, pipeline.stages) == std::ssize(pipeline.stages);
    };
    const auto moving = static_cast<int>(std::ranges::count_if(all, can_move));
    for (Pipeline& pipeline : all) {
      pipeline.ticks_left -= can_move(pipeline) ? 1 : 0;
      for (const ClientId id : pipeline.stages) {
        if (pipeline.ticks_left == 0) {
          site.end(id);
        } else if (site.granted.contains(id)) {
          site.show(id, can_move(pipeline) ? Progress::kBusy : Progress::kBlocked);
        }
      }
    }
    std::erase_if(all, [](const Pipeline& pipeline) { return pipeline.ticks_left == 0; });
    return moving;
  }

  std::vector<Pipeline> all;
};

}  // namespace

TEST(transfer, pipelines_never_deadlock_and_no_more_of_them_move_than_there_are_slots) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const int slots = 1 + static_cast<int>(random() % 5);
    const bool has_two = seed % 3 == 0;
    SteeredSite site(fmt::format("Slots={}{}\nStorageName=se2 Slots={}", slots, kMonitored, slots),
                     "iogate_same_file_running=1");
    site.load = [seed] { return seed % 4 == 0 ? 1.2 : 0.1; };
    site.run(3);
    Pipelines pipelines;
    std::vector<std::size_t> arrivals;
    int work = 0;
    for (std::size_t i = 0; i < 32; ++i) {
      pipelines.all.push_back({{}, 1 + static_cast<int>(random() % 5)});
      work += pipelines.all.back().ticks_left;
      arrivals.insert(arrivals.end(), 2 + random() % 2, i);
    }
    std::ranges::shuffle(arrivals, random);
    // Some jobs have several pipelines, and some commands are in no job.
    const std::size_t jobs = 1 + random() % 32;
    for (const std::size_t i : arrivals) {
      const auto job = static_cast<std::uint32_t>(i % jobs);
      pipelines.all[i].stages.push_back(
          site.ask(job % 3, {.storage = has_two && random() % 2 == 0 ? "se2" : "se1",
                             .file_path = seed % 5 == 0 ? fmt::format("/f{}", i) : "",
                             .streams = random() % 10 == 0 ? 3 : 1,
                             .job = job,
                             .group = "shell"}));
    }
    for (int ticks = 0; !pipelines.all.empty(); ++ticks) {
      ck_assert_msg(ticks < 3 * (work + std::ssize(arrivals)) + 200, "seed %u is stuck", seed);
      const int moving = pipelines.tick(site);
      ck_assert_msg(moving <= (has_two ? 2 : 1) * slots, "seed %u: %d move", seed, moving);
    }
  }
}

TEST(transfer, fifty_busy_copies_of_one_job_keep_the_limit) {
  for (const int slots : {1, 4}) {
    SteeredSite site(fmt::format("Slots={}", slots));
    // One of its commands waits for something else, and lends its place to one copy at a time.
    const ClientId blocked = site.ask(1, {.job = 7});
    site.show(blocked, Progress::kBlocked);
    const std::vector<ClientId> copies = ask_many(site, 50, 1, {.job = 7});
    for (int left = 50; left > 0; --left) {
      site.run(2);
      ck_assert_int_eq(granted(site, copies), std::min(std::max(slots - 1, 1), left));
      site.end(*site.granted.rbegin());
    }
  }
}

TEST(transfer, a_job_whose_busy_transfer_waits_for_its_other_one_goes_on_after_max_wait) {
  SteeredSite site("Slots=1", "iogate_max_wait=100");
  const std::vector<ClientId> ids = ask_many(site, 3, 1, {.job = 7});
  site.run(99);
  ck_assert_int_eq(granted(site, ids), 1);
  site.run(3);
  ck_assert_int_eq(granted(site, ids), 2);
}

TEST(transfer, slots_do_not_stand_idle_for_a_wide_request_behind_a_long_holder) {
  SteeredSite site("Slots=8");
  const ClientId lasting = site.ask(1);
  const ClientId wide = site.ask(2, {.streams = 8});
  const ClientId narrow = site.ask(3);
  site.run(4);
  ck_assert_int_eq(granted(site, {wide, narrow}), 0);
  site.run(3);
  ck_assert(site.granted == std::set({lasting, narrow}));
  site.end(narrow);
  site.run(100);
  const ClientId own = site.ask(2);
  ck_assert(site.granted.contains(own));
  site.end(lasting);
  const ClientId late = site.ask(3);
  site.end(own);
  ck_assert(site.granted == std::set({wide}));
  ck_assert(!site.granted.contains(late));
}

TEST(transfer, those_that_pass_a_wide_request_put_it_off_by_a_bounded_time) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const int longest = 1 + static_cast<int>(random() % 60);
    SteeredSite site("Slots=8");
    std::map<ClientId, Time> ends;
    const auto work = [&] {
      while (site.figures().awaited < 12) site.ask(1 + random() % 3);
      site.run(0.5);
      for (const ClientId id : std::set(site.granted)) {
        const Time end = site.now + Seconds(1 + random() % longest);
        if (ends.try_emplace(id, end).first->second <= site.now) site.end(id);
      }
    };
    for (int i = 0; i < 100; ++i) work();
    const ClientId wide = site.ask(9, {.streams = 2 + static_cast<int>(random() % 10)});
    for (const Time asked = site.now; !site.granted.contains(wide); work())
      ck_assert_msg(site.now - asked < Seconds(4 * longest + 10), "seed %u", seed);
  }
}

TEST(transfer, waiters_are_charged_in_full_only_while_every_slot_is_at_work) {
  const auto charged = [](SteeredSite& site) {
    double slots = 0;
    for (const LiveJobs::Job& job : site.steering.live_jobs(site.now, {}).jobs)
      slots += job.uses.at(0).slots;
    return slots;
  };
  SteeredSite full("Slots=8");
  ask_many(full, 30, 1);
  ck_assert_double_eq(charged(full), 30);
  SteeredSite wide("Slots=8");
  wide.ask(1);
  ask_many(wide, 30, 2, {.streams = 8});
  ck_assert_double_eq_tol(charged(wide), 2, 1e-9);
  SteeredSite one_file("Slots=8", "iogate_same_file_running=1");
  ask_many(one_file, 200, 1, {.file_path = "/hot"});
  ck_assert_double_eq_tol(charged(one_file), 2, 1e-9);
}

TEST(transfer, a_restart_starts_no_waiter_however_its_clients_straggle_back) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const int slots = 1 + static_cast<int>(random() % 8);
    const bool is_closed = seed % 4 == 0;
    SteeredSite site(fmt::format("Slots={}", slots));
    if (is_closed) site.overrides.entries = {{"se1", Overrides::Action::kClose}};
    site.restart();
    std::vector<Progress> clients(40, Progress::kNotBegun);
    if (!is_closed) std::fill_n(clients.begin(), slots, Progress::kBusy);
    std::ranges::shuffle(clients, random);
    std::vector<ClientId> waiters;
    for (std::size_t i = 0; i < clients.size(); ++i) {
      // They come in a crowd, which a busy host takes seconds to let in.
      site.run(i % 8 == 7 ? 1.5 : 0.02 * static_cast<double>(random() % 10));
      const ClientId id = site.ask(i % 3, {.unseen_wait = Seconds(20), .progress = clients[i]});
      if (clients[i] == Progress::kNotBegun) waiters.push_back(id);
      if (random() % 10 == 0) waiters.push_back(site.ask(5));
    }
    site.run(20);
    ck_assert_msg(granted(site, waiters) == 0, "seed %u", seed);
    if (is_closed) continue;
    replace_oldest(site, 1);
    ck_assert_int_eq(granted(site, waiters), 1);
  }
}

TEST(transfer, a_url_or_a_path_of_the_command_picks_the_se) {
  const Config config = read_config(R"(
    StorageName=first Slots=1 Default=yes Mount=/home
    StorageName=web Slots=1 Hosts=door:8080,10.1.0.0/24
    StorageName=scratch Slots=1 Mount=/scratch,/home/fast
    StorageName=grid Slots=1 Prefix=root://xrd//atlas Alias=se.example.org
    StorageName=bare Slots=1)",
                                    "");
  const traffic::StorageMap map(node_settings(config).storage, [](const std::string& /*name*/) {
    return std::vector<traffic::IpAddress>();
  });
  const auto storage = [&](const std::vector<std::string>& words, service::Transfer request = {}) {
    request.locations = transfer::locations_in(words);
    for (service::Location& location : request.locations) location.addresses = {location.host};
    return config.resources[storage_for(request, config, Classifier(config), map)].name;
  };
  ASSERT_TEXT(storage({"-o", "/home/x", "http://DOOR:8080/f?token=1"}), "web");
  ASSERT_TEXT(storage({"https://u:p@10.1.0.7/f*.root"}), "web");
  ASSERT_TEXT(storage({"http://door/f"}), "first");
  ASSERT_TEXT(storage({"http://elsewhere/f", "--output=/scratch/f"}), "scratch");
  ASSERT_TEXT(storage({"if=/tmp/a", "of=/home/fast/my file"}), "scratch");
  ASSERT_TEXT(storage({"/scratchy/f"}), "first");
  ASSERT_TEXT(storage({"-c", "cd /tmp && xrdcp 'root://xrd:1094//atlas/f' .|cat"}), "grid");
  ASSERT_TEXT(storage({"davs://se.example.org/f"}), "grid");
  ASSERT_TEXT(storage({"file:///scratch/f"}), "scratch");
  ASSERT_TEXT(storage({"/scratch/f"}, {.storage = "web"}), "web");
  ASSERT_TEXT(storage({"/tmp/f"}, {.job_storage = "grid"}), "grid");
  ASSERT_TEXT(storage({"/home/f", "root://other//f"}, {.job_storage = "bare"}), "bare");
  std::vector<std::string> many(500, "/tmp/f");
  many.emplace_back("/scratch");
  ASSERT_TEXT(storage(many), "scratch");
}
