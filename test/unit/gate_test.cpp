#include "gate/policy/gate.hpp"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <random>

#include "gate/plan/planner.hpp"
#include "gate/policy/boost_turns.hpp"
#include "gate/policy/classify.hpp"
#include "monitor/control/room_rules.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

constexpr const char* kMonitor = " Monitor=json Url=file:///load.json LoadPath=/load";

/// A gate, a queue and a clock. Jobs start as soon as they are released, unless they lack nodes.
struct Bench {
  explicit Bench(const std::string& keys, const std::string& parameters = "iogate_burst=0")
      : config(read_config(
            "PollInterval=1 StaleAfter=5\nStorageName=se1" + std::string(kMonitor) + " " + keys, "",
            read_settings(parameters, ""))),
        gate(config) {}

  void read(const RoomEvidence& evidence, ResourceId id = 0) {
    rooms[id] = next_room(config, id, rooms[id], evidence);
    gate.observe(id, rooms[id], now);
  }
  void load(double value, ResourceId id = 0) { read({value}, id); }
  void wait(double seconds) { now += Seconds(seconds); }

  JobId add(const std::string& tag, const JobFacts& facts = {}, std::uint32_t tasks = 1) {
    demands.push_back(Classifier(config).classify(tag, facts).demand);
    queue.push_back({next_id, &demands.back(), now, tasks});
    return next_id++;
  }

  /// Returns the jobs that started.
  std::vector<JobId> pass() {
    std::vector<JobId> started;
    for (Waiting& job : queue) {
      job = {.id = job.id,
             .demand = job.demand,
             .since = job.since,
             .tasks = job.tasks,
             .seen = job.seen};
    }
    Planner planner(
        gate, queue, [](JobId) { return Obstacle::kNone; }, now);
    while (planner.step()) {
    }
    gate.adopt(planner.take_plan(), now);
    retry_at = gate.plan().retry_at;
    for (Waiting& job : queue) {
      for (; job.quota > 0 && job.seen == Obstacle::kNone; --job.quota, --job.tasks) {
        const Verdict verdict = gate.admit(*job.demand, &job.verdict, now);
        if (!verdict.admitted()) break;
        started.push_back(job.tasks == 1 ? job.id : next_id++);
        chosen[started.back()] = gate.start({started.back(), verdict}, *job.demand, now);
      }
    }
    std::erase_if(queue, [](const Waiting& job) { return job.tasks == 0; });
    return started;
  }

  void finish(JobId id) { gate.finish(id, Outcome::kSucceeded, now); }
  std::string reason(std::size_t at = 0) const { return describe(queue.at(at).verdict, config); }
  LoadState state() const { return gate.resource(0).limits(now).state; }

  Config config;
  Gate gate;
  Time now{Seconds(1000)};
  Time retry_at;
  std::map<ResourceId, Room> rooms;
  std::deque<Demand> demands;
  std::vector<Waiting> queue;
  std::map<JobId, ResourceId> chosen;
  JobId next_id = 1;
};

using Ids = std::vector<JobId>;

}  // namespace

TEST(gate, states_have_hysteresis) {
  Bench bench("Slots=8");
  for (const auto& [load, state] : {std::pair{0.97, LoadState::kNormal},
                                    {1.0, LoadState::kOverloaded},
                                    {0.97, LoadState::kOverloaded},
                                    {0.94, LoadState::kNormal},
                                    {0.6, LoadState::kNormal},
                                    {0.59, LoadState::kUnderused},
                                    {0.63, LoadState::kUnderused},
                                    {0.66, LoadState::kNormal}}) {
    bench.load(load);
    ck_assert_msg(bench.state() == state, "at load %g", load);
  }
}

TEST(gate, a_stale_reading_gives_half_the_budget) {
  Bench bench("Slots=4");
  bench.load(1.32);
  bench.add("IOWeight=1", {}, 9);
  ck_assert(bench.pass().empty());
  ASSERT_TEXT(bench.reason(), "iogate: se1 load 1.32 >= 1.00");
  bench.wait(5);
  ck_assert_uint_eq(bench.pass().size(), 2);
  bench.pass();
  ASSERT_TEXT(bench.reason(), "iogate: se1 slots 2 + 1 > 2 (load unknown, fallback budget)");
}

TEST(gate, the_rest_of_a_partly_released_array_counts_as_held) {
  Bench bench("Slots=4");
  bench.load(0.2);
  bench.add("IOWeight=1", {}, 9);
  ck_assert_uint_eq(bench.pass().size(), 4);
  ck_assert_int_eq(bench.gate.usage(0, bench.now).held_for_budget, 5);
}

TEST(gate, fills_a_budget_exactly_with_fractional_costs) {
  Bench bench("Slots=8 Pace=1");
  bench.load(0);
  bench.add("IOWeight=0.8", {}, 20);
  ck_assert_uint_eq(bench.pass().size(), 10);
}

TEST(gate, a_light_job_counts_as_a_whole_stream_until_a_reading_can_show_it) {
  Bench bench("Slots=8 Pace=1");
  bench.load(0.5);
  bench.add("IOWeight=0.2", {.cpus = 2}, 20);
  const Ids first = bench.pass();
  ck_assert_uint_eq(first.size(), 3);
  bench.pass();
  ASSERT_TEXT(bench.reason(), "iogate: se1 new streams 6, room for 6 until the next reading");
  bench.finish(first[0]);
  ck_assert_uint_eq(bench.pass().size(), 1);
  bench.wait(0.9);
  bench.load(0.5);
  ck_assert(bench.pass().empty());
  bench.wait(0.2);
  bench.load(0.5);
  ck_assert_uint_eq(bench.pass().size(), 3);
}

TEST(gate, auto_tolerates_a_load_over_high_only_from_its_own_jobs) {
  Bench bench("Controller=auto");
  const auto read = [&](double load) {
    bench.wait(1);
    bench.read({load, {8, "", Occupancy{load, 8 * (kOverfull - load)}}});
    bench.add("IOWeight=1");
    return bench.pass().size();
  };
  ck_assert_uint_eq(read(1.1), 0);
  ASSERT_TEXT(bench.reason(), "iogate: se1 load 1.10 >= 1.00");
  ck_assert_uint_eq(read(0.9), 2);
  ck_assert_uint_eq(read(1.1), 1);
  ck_assert_uint_eq(read(1.3), 0);
  ASSERT_TEXT(bench.reason(), "iogate: se1 load 1.30 >= 1.25");
}

TEST(gate, paces_starts_also_when_all_jobs_end_at_once) {
  Bench bench("Slots=100");
  bench.add("IOWeight=1", {}, 1000);
  Ids running;
  for (int second = 0; second < 4; ++second, bench.wait(1)) {
    bench.load(0.1);
    const Ids started = bench.pass();
    ck_assert_uint_eq(started.size(), 25);
    running.insert(running.end(), started.begin(), started.end());
  }
  for (const JobId id : running) bench.finish(id);
  ck_assert_uint_eq(bench.pass().size(), 25);
  ck_assert_double_eq_tol((bench.retry_at - bench.now).count(), 1.0 / 25, 1e-6);
}

TEST(gate, a_newcomer_does_not_pass_the_line) {
  Bench bench("Slots=4");
  bench.load(0.7);
  bench.add("IOWeight=1");
  bench.add("IOWeight=1", {.cpus = 4});
  bench.add("IOWeight=1");
  ck_assert(bench.pass() == Ids{1});
  ck_assert(bench.gate.admit(bench.demands[0], nullptr, bench.now).cause == &kBehindEarlierJobs);
  bench.finish(1);
  ck_assert(bench.pass() == Ids{2});
}

TEST(gate, a_job_that_waits_for_nodes_keeps_no_budget) {
  Bench bench("Slots=2");
  bench.load(0.2);
  bench.add("IOWeight=1", {.cpus = 2});
  bench.add("IOWeight=1");
  bench.add("IOWeight=1");
  bench.queue[0].seen = Obstacle::kBusyNodes;
  ck_assert((bench.pass() == Ids{2, 3}));
}

TEST(gate, an_overdue_heavy_job_gets_ahead_of_higher_priorities) {
  Bench bench("Slots=4", "iogate_max_wait=20,iogate_burst=0");
  const JobId heavy = bench.add("IOWeight=1", {.cpus = 4});
  std::deque<JobId> running;
  int second = 0;
  for (; !bench.chosen.contains(heavy); ++second, bench.wait(1)) {
    ck_assert_int_lt(second, 30);
    bench.load(0.7);
    bench.add("IOWeight=1");
    std::rotate(bench.queue.begin(), bench.queue.end() - 1, bench.queue.end());
    if (second >= 3 && !running.empty()) {
      bench.finish(running.front());
      running.pop_front();
    }
    for (const JobId id : bench.pass()) running.push_back(id);
  }
  ck_assert_int_gt(second, 20);
}

TEST(gate, cpu_bound_jobs_cannot_starve_an_io_job_for_ever) {
  Bench bench("Slots=2", "iogate_max_wait=4");
  bench.load(0.7);
  bench.gate.restore(99, Classifier(bench.config).classify("IOWeight=0.1", {.cpus = 50}).demand,
                     bench.now);
  bench.add("IOWeight=1");
  ck_assert(bench.pass().empty());
  bench.wait(4);
  ck_assert(bench.pass() == Ids{1});
}

TEST(gate, a_job_with_many_files_is_not_starved_by_jobs_with_one) {
  Bench bench("Slots=100", "iogate_same_file=1,iogate_same_file_window=4");
  bench.add(R"(InputData="/a")");
  bench.pass();
  bench.wait(2);
  bench.add(R"(InputData="/b")");
  bench.pass();
  const JobId both = bench.add(R"(InputData={"/a","/b"})");
  bench.add(R"(InputData="/a")", {}, 100);
  bench.add(R"(InputData="/b")", {}, 100);
  for (int second = 0; !bench.chosen.contains(both); ++second, bench.wait(1)) {
    ck_assert_int_lt(second, 15);
    bench.pass();
  }
}

TEST(gate, starts_on_one_file_are_evenly_spaced_unless_a_limit_is_set) {
  Bench bench("Slots=100 Controller=auto", "iogate_same_file_window=6");
  bench.add(R"(InputData="/a")", {}, 100);
  ck_assert_uint_eq(bench.pass().size(), 2);
  ck_assert(bench.pass().empty());
  ASSERT_CONTAINS(bench.reason(), "6 starts per 6 s");
  ck_assert_double_eq_tol((bench.retry_at - bench.now).count(), 1, 1e-6);
  for (int second = 0; second < 5; ++second) {
    bench.wait(1);
    ck_assert_uint_eq(bench.pass().size(), 1);
  }
  ck_assert_uint_eq(bench.gate.usage(0, bench.now).file_paced, 6);

  bench.read({0.5, {100, "", {}, 0.25}});
  bench.wait(4);
  ck_assert(bench.pass().empty());
  ASSERT_CONTAINS(bench.reason(), "1.5 starts per 6 s");
  // A slow pace does not outlive the monitor that set it.
  bench.wait(2);
  ck_assert_uint_eq(bench.pass().size(), 2);
}

TEST(gate, a_failed_leader_is_replaced) {
  Bench bench("Slots=100 SameFile=leader LeaderTime=30");
  bench.add(R"(InputData="/a")", {}, 5);
  const Ids leader = bench.pass();
  bench.gate.finish(leader.at(0), Outcome::kOther, bench.now);
  const Ids next = bench.pass();
  ck_assert_uint_eq(next.size(), 1);
  bench.finish(next[0]);
  ck_assert_uint_eq(bench.pass().size(), 3);
}

TEST(gate, file_records_are_bounded_and_expire) {
  Bench bench("Slots=100");
  Demand demand{{}, {{}}, 0, 0, 0, 0};
  for (FileKey key = 0; key < FilePacer::kMaxRecords + 100; ++key) {
    demand.files[0].key = key;
    bench.gate.start({1, {.resource = 0}}, demand, bench.now);
    bench.finish(1);
  }
  ck_assert_uint_eq(bench.gate.file_records(), FilePacer::kMaxRecords);
  bench.wait(61);
  bench.pass();
  ck_assert_uint_eq(bench.gate.file_records(), 0);
}

TEST(gate, shares_divide_a_contended_budget_and_lend_the_rest) {
  Bench bench("Slots=12 Pace=1 Shares=a:20,b:40,c:40");
  bench.load(0.2);
  bench.add("IOWeight=1", {.account = "a"}, 50);
  bench.add("IOWeight=1", {.account = "b"}, 50);
  bench.pass();
  ck_assert_double_eq(bench.gate.account(0).used_by_vo[1], 4);
  ck_assert_double_eq(bench.gate.account(0).used_by_vo[2], 8);

  Bench lent("Slots=12 Pace=1 Shares=a:20,b:80");
  lent.load(0.2);
  lent.add("IOWeight=1", {.account = "a"}, 50);
  lent.add("IOWeight=1", {.account = "b"}, 2);
  lent.pass();
  ck_assert_double_eq(lent.gate.account(0).used_by_vo[1], 10);
}

TEST(gate, best_choice_favours_the_se_that_serves_the_file) {
  Bench bench("Slots=10\nStorageName=se2 Slots=20");
  bench.load(0);
  bench.add(R"(IOWeight=1; StorageElement="se1"; InputData="/warm")");
  const std::string both = R"(IOWeight=1; StorageElement={"se1","se2"}; InputData=)";
  bench.add(both + R"("/warm")");
  bench.add(both + R"("/cold")");
  bench.pass();
  ck_assert_int_eq(bench.chosen.at(2), 0);
  ck_assert_int_eq(bench.chosen.at(3), 1);
}

TEST(gate, random_choice_follows_the_scores) {
  Bench bench("Slots=100\nStorageName=se2 Slots=300\nReplicaChoice=random");
  int first = 0;
  for (int i = 0; i < 1000; ++i) {
    bench.load(0);
    const JobId id = bench.add(R"(IOWeight=1; StorageElement={"se1","se2"})");
    bench.pass();
    first += bench.chosen.at(id) == 0 ? 1 : 0;
    bench.finish(id);
  }
  ck_assert(first > 200 && first < 300);
}

TEST(gate, the_boost_pauses_until_others_have_had_their_turn) {
  BoostTurns turns;
  int boosted = 0;
  for (int i = 0; i < 1000; ++i) {
    boosted += turns.allowed() ? 1 : 0;
    turns.note_start(1, turns.allowed(), 16);
  }
  ck_assert(boosted > 700 && boosted < 790);
}

TEST(gate, random_workloads_keep_the_budget_and_all_run) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    // With shares, a light user may pass the budget by the other's excess. No share is under 2.4.
    const bool has_user_shares = seed >= 20;
    const double most = has_user_shares ? 8 + (8 - 2.4) : 8;
    Bench bench(fmt::format("Slots=8 Shares=a:30 UserShares={}\nStorageName=se2 "
                            "Slots=8\nResourceName=m Tag=M Slots=8",
                            has_user_shares ? "yes" : "no"),
                "iogate_max_wait=30,iogate_same_file=2,iogate_same_file_window=3");
    const std::array<std::string, 4> extras{"", "M=1", R"(InputData={"/a","/b"})",
                                            R"(InputData="/a")"};
    const std::array<std::string, 3> places{R"("se1")", R"("se2")", R"({"se1","se2"})"};
    for (int i = 0; i < 60; ++i) {
      bench.add("IOWeight=0." + std::to_string(2 + random() % 8) +
                    ";StorageElement=" + places.at(random() % 3) + ";" + extras.at(random() % 4),
                {.account = random() % 2 == 0 ? "a" : "b",
                 .cpus = 1 + static_cast<std::uint32_t>(random() % 8)},
                1 + random() % 3);
    }
    std::multimap<Time, JobId> ends;
    for (int step = 0; !bench.queue.empty() || !ends.empty(); ++step, bench.wait(0.5)) {
      ck_assert_msg(step < 5000, "seed %u left jobs waiting", seed);
      // Never underused, because then an overdue job may pass the budget.
      if (random() % 3 == 0) bench.load(static_cast<double>(7 + random() % 6) / 10);
      while (!ends.empty() && ends.begin()->first <= bench.now)
        bench.finish(ends.extract(ends.begin()).mapped());
      for (const JobId id : bench.pass()) ends.emplace(bench.now + Seconds(1 + random() % 6), id);
      for (ResourceId id = 0; id < 3; ++id)
        ck_assert(fits(bench.gate.account(id).used, id == 0 ? most : 8));
    }
    for (ResourceId id = 0; id < 3; ++id) ck_assert_double_eq(bench.gate.account(id).used, 0);
  }
}

TEST(gate, the_file_table_agrees_with_a_standard_map) {
  FlatMap<int> flat;
  std::map<std::uint64_t, int> model;
  std::mt19937_64 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int step = 0; step < 20'000; ++step) {
    // Few low bits, so that keys collide.
    const std::uint64_t key = 2 + (random() % 3000) * 64;
    const int* found = flat.find(key);
    ck_assert_int_eq(found != nullptr ? *found : -1, model.contains(key) ? model[key] : -1);
    if (found == nullptr) model[key] = flat.add(key, step);
    if (step % 1000 != 999) continue;
    const int age = static_cast<int>(random() % 2000);
    flat.erase_if([&](int added) { return added < step - age; });
    std::erase_if(model, [&](const auto& entry) { return entry.second < step - age; });
    ck_assert_uint_eq(flat.size(), model.size());
  }
}

TEST(gate, a_job_larger_than_the_budget_gives_back_only_the_pacing_that_it_took) {
  Bench bench("Slots=8");
  bench.load(0.1);
  const Demand wide = Classifier(bench.config).classify("IOWeight=1", {.cpus = 64}).demand;
  const Demand narrow = Classifier(bench.config).classify("IOWeight=1", {}).demand;
  bench.gate.start({1, {.resource = 0}}, wide, bench.now);
  for (JobId id = 2; id < 6; ++id) bench.gate.start({id, {.resource = 0}}, narrow, bench.now);
  bench.finish(1);
  ck_assert_double_eq(bench.gate.account(0).pace.spent, 4);
}

TEST(gate, an_end_makes_room_only_for_the_streams_that_were_open) {
  for (const bool is_measured : {false, true}) {
    Bench bench("Slots=100 Pace=1");
    bench.load(0.2);
    const JobId idle = bench.add("IOWeight=1", {.cpus = 64});
    bench.pass();
    bench.wait(3);
    bench.load(is_measured ? 0.95 : 0.2);
    bench.gate.finish(idle, Outcome::kSucceeded, bench.now,
                      is_measured ? std::optional(std::vector<Claim>()) : std::nullopt);
    bench.add("IOWeight=0.2", {}, 1000);
    // The reading leaves room for 30 or 105 streams. Unmeasured, the job had at most the 20 that it
    // showed.
    ck_assert_uint_eq(bench.pass().size(), is_measured ? 30 : 125);
  }
}
