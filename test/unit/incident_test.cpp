#include "monitor/publish/incidents.hpp"

#include <unistd.h>

#include <mutex>
#include <thread>

#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "folder.hpp"
#include "monitor/daemon/gate_report.hpp"
#include "monitor/daemon/incident_command.hpp"
#include "unit.hpp"

using namespace iogate;
using Origin = Incident::Origin;

namespace {

constexpr double kStart = 1.8e9;

/// An SE with a site's monitor, whose jobs are measured.
ResourceStatus site(double load, double slots_used = 0, double slots = 8) {
  ResourceStatus storage;
  storage.name = "se1";
  storage.state = load >= 1 ? LoadState::kOverloaded : LoadState::kNormal;
  storage.load = load;
  storage.high = 1;
  storage.usage.slots = slots;
  storage.usage.slots_used = slots_used;
  storage.steered = Steered{};
  return storage;
}

/// An SE whose figures come from the nodes.
ResourceStatus felt(double slowdown, double streams) {
  ResourceStatus storage = site(slowdown - 1);
  storage.streams = streams;
  storage.slowdowns = Slowdowns{slowdown, 1};
  return storage;
}

/// Makes a record every five seconds.
struct Feed {
  Status next(std::vector<ResourceStatus> resources) {
    Status status{.time = from_unix(kStart + second), .mode = mode, .problem = "", .resources = {}};
    status.resources = std::move(resources);
    second += 5;
    return status;
  }

  Feed& add(int count, const std::vector<ResourceStatus>& resources) {
    for (int i = 0; i < count; ++i) {
      for (const Incident& incident : detector.add(next(resources), users))
        (incident.has_ended ? ended : begun).push_back(incident);
    }
    return *this;
  }
  Feed& add(int count, const ResourceStatus& storage) { return add(count, std::vector{storage}); }

  double second = 0;
  Mode mode = Mode::kEnforce;
  IncidentDetector detector;
  IncidentDetector::Users users;
  std::vector<Incident> begun, ended;
};

Origin origin_of(const ResourceStatus& calm, const ResourceStatus& overloaded) {
  return Feed().add(20, calm).add(5, overloaded).begun.at(0).origin;
}

std::string culprits_among(Incident::Use use, Origin origin = Origin::kCluster) {
  std::vector<std::string> uids;
  for (const Culprit& culprit :
       culprits_of({.resource = "", .storage = "", .origin = origin, .use = std::move(use)}))
    uids.push_back(std::to_string(culprit.uid));
  return join(uids, " ");
}

service::JobUsage job_of(uid_t uid, double streams, double metadata = 0) {
  return {.uid = uid,
          .measured = {},
          .rates = {{.storage = "se1", .streams = streams, .metadata_streams = metadata}}};
}

/// An IncidentCommand with its own state folder and log.
struct Announcer {
  explicit Announcer(const std::string& script, Seconds deadline = IncidentCommand::kDeadline) {
    config.state_dir = folder.path;
    config.service.incident_command = {"sh", "-c", "cd " + folder.path + "; " + script};
    restart(deadline);
  }

  void restart(Seconds deadline = IncidentCommand::kDeadline) {
    command.emplace(threads, deadline, [this](std::string_view line) {
      const std::scoped_lock lock(mutex);
      log.emplace_back(line);
    });
    command->resume(config);
  }

  void add(int count, const std::vector<ResourceStatus>& resources) {
    for (int i = 0; i < count; ++i) {
      const Status record = feed.next(resources);
      command->take(config, record, &users);
      append_history(folder.path, record, 1 << 20);
    }
  }

  std::string logged() {
    const std::scoped_lock lock(mutex);
    return join(log, "\n");
  }

  /// Those that the script has added to the file "told".
  std::vector<Json> documents() const {
    threads.wait_until_idle(Seconds(30));
    const std::string text = read_file(folder.path + "/told", 1 << 20);
    std::vector<Json> all;
    for (const std::string_view line : split(trim(text), '\n')) all.push_back(Json::parse(line));
    return all;
  }

  unit::Folder folder;
  Config config = read_config("StorageName=se1 Slots=8", "iogate.conf");
  DetachedThreads threads;
  HeavyUsers users{threads};
  Feed feed;
  std::mutex mutex;
  std::vector<std::string> log;
  std::optional<IncidentCommand> command;
};

}  // namespace

TEST(incident, has_its_times_and_its_worst_reading) {
  Feed feed;
  feed.add(10, felt(1, 4)).add(2, felt(3, 16));
  ck_assert(feed.begun.empty());
  feed.add(1, felt(6, 16)).add(3, felt(2.5, 12)).add(11, felt(1, 4));
  ck_assert(feed.begun.size() == 1 && feed.ended.empty() && feed.detector.ongoing().size() == 1);
  const Incident incident = feed.add(1, felt(1, 4)).ended.at(0);
  ck_assert(incident.began == from_unix(kStart + 50) && incident.length() == Seconds(30));
  ck_assert(incident.has_recovered && feed.detector.ongoing().empty());
  ASSERT_TEXT(symptom_of(incident), "reads and writes 6 times slower than usual");
  ASSERT_TEXT(symptom_of(Feed().add(3, site(5.25)).begun.at(0)), "load 5.25");
}

TEST(incident, a_flicker_is_one_and_a_blip_is_none) {
  Feed fast, slow, blips, apart;
  for (int i = 0; i < 50; ++i) {
    fast.add(1, site(2)).add(1 + i % 10, site(0.5));
    slow.add(4, site(2)).add(60, site(0.5));
    blips.add(2, site(2)).add(12, site(0.5));
    apart.add(4, site(2)).add(200, site(0.5));
  }
  for (Feed* feed : {&fast, &slow, &blips, &apart}) feed->add(240, site(0.5));
  ck_assert(fast.begun.size() == 1 && fast.ended.size() == 1);
  ck_assert(slow.begun.size() == 2 && slow.ended.size() == 2);
  ck_assert(blips.begun.empty() && blips.ended.empty());
  ck_assert(apart.begun.size() == 50 && apart.ended.size() == 50);
}

TEST(incident, full_transfer_slots_are_none) {
  ResourceStatus full = site(1.05);
  full.steered->transfers_held = 8;
  ck_assert(Feed().add(50, full).begun.empty());
  full.load = 2;
  ck_assert_uint_eq(Feed().add(50, full).begun.size(), 1);
}

TEST(incident, an_end_that_no_reading_shows_is_no_recovery) {
  ResourceStatus unknown = site(0);
  unknown.state = LoadState::kUnknown;
  unknown.load.reset();
  Feed blind, removed, stopped;
  blind.add(5, site(2)).add(12, unknown);
  removed.add(5, site(2)).add(12, std::vector<ResourceStatus>{});
  stopped.add(5, site(2)).second += 3600;
  stopped.add(3, site(2));
  for (const Feed* feed : {&blind, &removed, &stopped}) {
    const Incident& incident = feed->ended.at(0);
    ck_assert(!incident.has_recovered && incident.length() == Seconds(20));
  }
  ck_assert_uint_eq(stopped.begun.size(), 2);
}

TEST(incident, look_ups_are_told_of_under_their_storage) {
  const auto both = [](double data, double metadata, double streams) {
    std::vector<ResourceStatus> resources{felt(data, 4), site(metadata - 1)};
    resources[0].slowdowns->metadata = metadata;
    resources[1].name = "se1.metadata";
    resources[1].is_storage = false;
    resources[1].streams = streams;
    return resources;
  };
  Feed feed;
  feed.add(5, both(1, 1, 1)).add(3, both(1, 6, 20)).add(3, both(3, 6, 20));
  const Incident& look_ups = feed.begun.at(0);
  ck_assert(look_ups.storage == "se1" && look_ups.origin == Origin::kCluster);
  ASSERT_TEXT(symptom_of(look_ups), "look-ups 6 times slower than usual");
  ASSERT_TEXT(symptom_of(feed.begun.at(1)), "reads and writes 3 times slower than usual");

  // Beside fixed Slots, one load stands for both.
  ResourceStatus together = felt(2.2, 20);
  together.slowdowns = Slowdowns{1, 6};
  ck_assert(Feed().add(3, together).begun.at(0).work == Work::kMetadata);
}

TEST(incident, counts_what_iogate_did_across_a_restart) {
  Feed feed;
  ResourceStatus storage = site(0.5);
  const auto add = [&](double load, int held, double paused, double waited) {
    storage = site(load);
    storage.usage.held = held;
    storage.steered = {.paused_for = Seconds(paused), .waited_for = Seconds(waited)};
    feed.add(1, storage);
  };
  add(0.5, 99, 1000, 500);
  add(2, 10, 1010, 505);
  add(2, 44, 1030, 505);
  add(2, 20, 5, 2);
  // The brake keeps the load down, and is still at work.
  for (int i = 1; i <= 30; ++i) add(0.9, 0, 5 + i, 2);
  ck_assert(feed.ended.empty());
  const Incident incident = feed.add(12, storage).ended.at(0);
  ck_assert(incident.length() == Seconds(15) && incident.response.most_held == 44);
  ck_assert(incident.response.paused == Seconds(65) && incident.response.waited == Seconds(7));
}

TEST(incident, observe_mode_counts_what_it_would_have_done) {
  Feed feed;
  feed.mode = Mode::kObserve;
  for (int i = 0; i < 4; ++i) {
    ResourceStatus storage = site(i == 0 ? 0.5 : 2);
    storage.usage.held = i;
    storage.usage.would_hold = 100 + 5 * i;
    storage.steered->would_pause_for = Seconds(10 * i);
    feed.add(1, storage);
  }
  const Incident::Response& response = feed.begun.at(0).response;
  ck_assert(response.most_held == 0 && response.paused == Seconds(0));
  ck_assert(response.most_would_hold == 3 && response.starts_would_hold == 15);
  ck_assert(response.would_pause == Seconds(30));
}

TEST(incident, holds_after_a_storm_that_was_only_observed_are_not_part_of_it) {
  Feed feed;
  feed.mode = Mode::kObserve;
  feed.add(5, site(2)).add(1, site(0.5)).mode = Mode::kEnforce;
  ResourceStatus calm = site(0.5);
  calm.usage.held = 7;
  ck_assert_int_eq(feed.add(30, calm).ended.at(0).response.most_held, 0);
}

TEST(incident, the_cluster_answers_only_for_its_own_load) {
  ck_assert(origin_of(felt(1, 8), felt(4, 16)) == Origin::kCluster);
  ck_assert(origin_of(felt(1, 8), felt(4, 9)) == Origin::kElsewhere);
  ck_assert(origin_of(felt(1, 0), felt(4, 2)) == Origin::kElsewhere);

  ck_assert(origin_of(site(0.5, 40), site(5, 40)) == Origin::kCluster);
  ck_assert(origin_of(site(0.5, 4, 100), site(5, 40, 100)) == Origin::kCluster);
  ck_assert(origin_of(site(0.9, 8), site(5, 8)) == Origin::kElsewhere);
  // A controller has cut the budget.
  ck_assert(origin_of(site(0.9, 8), site(5, 8, 2)) == Origin::kElsewhere);

  ResourceStatus counted = site(5, 40);
  counted.streams = 50;
  ck_assert(origin_of(site(0.5), counted) == Origin::kCluster);
  counted.streams = 500;
  ck_assert(origin_of(site(0.5), counted) == Origin::kElsewhere);
  counted.steered.reset();
  ck_assert(origin_of(site(0.5), counted) == Origin::kUnknown);
}

TEST(incident, slow_look_ups_are_not_put_down_to_others_while_the_cluster_moves_more_data) {
  const auto record = [](double slowdown, double data_streams) {
    std::vector both{felt(1, data_streams), site(slowdown - 1)};
    both[0].slowdowns = Slowdowns{1, slowdown};
    both[1].name = "se1.metadata";
    both[1].streams = 1;
    return both;
  };
  ck_assert(Feed().add(20, record(1, 2)).add(5, record(5, 8)).begun.at(0).origin ==
            Origin::kUnknown);
  ck_assert(Feed().add(20, record(1, 8)).add(5, record(5, 8)).begun.at(0).origin ==
            Origin::kElsewhere);
}

TEST(incident, only_users_who_stand_out_are_blamed) {
  ASSERT_TEXT(culprits_among({{{1, 30}, {2, 70}}}), "2");
  ASSERT_TEXT(culprits_among({{{1, 40}, {2, 50}, {3, 10}}}), "2 1");
  ASSERT_TEXT(culprits_among({{{1, 10}, {2, 9}}, 81}), "");
  ASSERT_TEXT(culprits_among({{{1, 0}}}), "");
  ASSERT_TEXT(culprits_among({{{1, 100}}}, Origin::kElsewhere), "");
  ASSERT_TEXT(culprits_among({{{1, 100}}}, Origin::kUnknown), "");
}

TEST(incident, a_steady_reader_is_not_blamed_beside_a_storm_that_the_brake_keeps_small) {
  Feed feed;
  ByUser streams{{1, 3}};
  feed.users = [&](const std::string&, Work) { return streams; };
  feed.add(20, felt(1, 3));
  streams[2] = 2;
  feed.add(3, felt(4, 5));
  ASSERT_TEXT(culprits_among(feed.begun.at(0).use.value()), "2");
  // But a little that comes on top does not excuse a heavy user.
  ASSERT_TEXT(culprits_among({{{1, 40}, {2, 6}}, 0, {{1, 40}}}), "1");
}

TEST(incident, the_calm_that_it_is_compared_with_has_no_earlier_incident_in_it) {
  Feed feed;
  feed.add(20, felt(1, 3)).add(6, felt(4, 12)).add(13, felt(1, 3)).add(3, felt(4, 12));
  ck_assert(feed.begun.at(1).calm_since >= feed.ended.at(0).until);
}

TEST(incident, metrics_name_the_five_heaviest_users) {
  const DetachedThreads threads;
  HeavyUsers users(threads);
  std::vector<service::JobUsage> jobs{job_of(0, 300), job_of(0, 400, 100)};
  for (uid_t uid = 1; uid <= 500; ++uid) jobs.push_back(job_of(4'000'000 + uid, uid));
  users.update(jobs);
  ck_assert(users.streams_on("se1", Work::kData).at(0) == 600);
  ck_assert(users.streams_on("se1", Work::kMetadata).at(0) == 100);
  const auto heaviest = [&] {
    JobMetrics metrics{.storage = {{"se1", {}}}};
    users.add_to(metrics);
    threads.wait_until_idle(Seconds(30));
    return metrics.storage["se1"].heavy_users;
  };
  heaviest();
  const std::map<std::string, double> expected{
      {"root", 700}, {"4000500", 500}, {"4000499", 499}, {"4000498", 498}, {"4000497", 497}};
  ck_assert(heaviest() == expected);
  users.update({job_of(0, 0.01)});
  ck_assert(heaviest().empty());
}

TEST(incident, a_record_has_the_steering_and_the_first_count_of_accounts) {
  const unit::Folder folder;
  const Config config = read_config(
      "StateDir=" + folder.path + "\nStorageName=se1 Slots=8\nStorageName=se2 Slots=8", "conf");
  const GateReport::Steering steering = [](const std::string& name) {
    return service::StorageStreams::Figures{.name = name == "se1" ? name : "",
                                            .paused_for = Seconds(7)};
  };
  GateReport gate;
  Status silent = gate.next_record(config, {}, steering);
  ck_assert(silent.resources.at(0).steered.value().paused_for == Seconds(7));
  ck_assert(!silent.resources.at(1).steered && !has_gate(silent));
  silent.problem.clear();
  replace_file(status_path(folder.path), to_json(silent).dump(), 0644);
  gate.refresh(config, steady_now());
  ck_assert(gate.next_record(config, {}, steering).accounts.at(0).started == 0);
  ck_assert(gate.next_record(config, {}, steering).accounts.empty());
}

TEST(incident, the_command_is_told_once_of_each_end_though_the_monitor_restarts) {
  Announcer monitor("cat >>told");
  monitor.users.update({job_of(0, 18), job_of(4'000'000, 2)});
  monitor.add(5, {felt(1, 2)});
  monitor.add(5, {felt(4, 20)});
  const Json begin = monitor.documents().at(0);
  ck_assert(begin["version"].number() == 1 && begin["event"].text() == "begin");
  ck_assert(begin["storage"].text() == "se1" && begin["slowdown"].number() == 4);
  ck_assert(begin["ended"].is_null() && begin["users"].items().size() == 1);
  const Json user = begin["users"].items().at(0);
  ck_assert(user["name"].text() == "root" && user["share"].number() == 0.9);

  monitor.restart();
  monitor.add(5, {felt(4, 20)});
  monitor.add(12, {felt(1, 2)});
  const std::vector<Json> told = monitor.documents();
  ck_assert_uint_eq(told.size(), 2);
  ck_assert(told[1]["event"].text() == "end" && told[1]["recovered"].is_true());
  ck_assert(told[1]["began"].number() == kStart + 25 && told[1]["seconds"].number() == 50);
  monitor.restart();
  monitor.add(20, {felt(1, 2)});
  ck_assert_uint_eq(monitor.documents().size(), 2);
  ASSERT_TEXT(monitor.logged(), "");
}

TEST(incident, a_command_that_fails_or_hangs_is_logged_and_the_next_one_runs) {
  Announcer monitor("if mkdir once; then exec sleep 600; fi 2>&-; cat >told; echo no >&2; exit 3",
                    Seconds(2));
  monitor.add(3, {site(2)});
  monitor.add(12, {site(0)});
  ck_assert(monitor.documents().at(0)["event"].text() == "end");
  ASSERT_TEXT(monitor.logged(),
              "se1: IncidentCommand (begin): sh did not finish in 2 s\n"
              "se1: IncidentCommand (end): sh exited with status 3: no");
}

TEST(incident, few_commands_wait_and_none_outlasts_the_monitor) {
  Announcer monitor("echo {} >>told; exec sleep 600", Seconds(600));
  std::vector<ResourceStatus> many(IncidentCommand::kMostWaiting + 2, site(2));
  for (std::size_t i = 0; i < many.size(); ++i) many[i].name = std::to_string(i);
  monitor.add(3, many);
  ASSERT_CONTAINS(monitor.logged(), "dropped, since 100 others wait");
  while (stamp_of(monitor.folder.path + "/told").value().size == 0)
    std::this_thread::sleep_for(Seconds(0.01));
  monitor.command.reset();
  ck_assert_uint_eq(monitor.documents().size(), 1);
  ASSERT_CONTAINS(monitor.logged(), "the monitor is stopping");
}
