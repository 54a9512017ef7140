#include "monitor/daemon/resource_monitor.hpp"
#include "monitor/sources/combine.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

Time at(double seconds) { return Time(Seconds(seconds)); }
Figures load(double value) { return {value, {}, {}, ""}; }
Figures failed() { return {{}, {}, {}, "the reply is empty"}; }

/// The age of an entry that was made just now, to the second.
int age_of(const SnapshotEntry& entry) {
  return static_cast<int>(
      std::chrono::round<std::chrono::seconds>(wall_now() - entry.time).count());
}

/// One SE whose polls the test supplies. Jobs wait for its budget, which is all in use.
class PolledStorage {
 public:
  explicit PolledStorage(const std::string& keys) { configure(keys); }
  PolledStorage(const PolledStorage&) = delete;
  PolledStorage& operator=(const PolledStorage&) = delete;
  /// The monitor's own pollers must not run on while the process exits.
  ~PolledStorage() {
    monitor.reset();
    threads_.wait_until_idle(Seconds(3));
  }

  void configure(const std::string& keys) {
    config_ = std::make_shared<Config>(read_config(
        "PollInterval=5 StaleAfter=30\nStorageName=se Monitor=json Url=file:///dev/null " + keys,
        "iogate.conf"));
    monitor = std::make_unique<ResourceMonitor>(config_, 0, nodes_, threads_, monitor.get());
  }

  /// Takes the figures of each source, and the time of the poll if that is not `now`.
  SnapshotEntry poll(double now, const std::vector<Figures>& sources,
                     std::optional<double> taken = {}) {
    const MonitorConfig& own = config_->resources[0].monitor;
    const Reading reading{combine_sources(own, sources, 1), at(taken.value_or(now)),
                          count_gaps(own, sources)};
    SnapshotEntry entry = monitor->update(reading, usage, {}, at(now), log_);
    usage.slots_used = entry.room.budget.value_or(4);
    return entry;
  }

  std::unique_ptr<ResourceMonitor> monitor;
  Usage usage{.slots_used = 4, .running = 4, .held = 50, .held_for_budget = 50};
  std::string last_line;

 private:
  std::shared_ptr<const Config> config_;
  DetachedThreads threads_;
  slowdown::NodesView nodes_;
  Log log_{[this](std::string_view line) { last_line = line; }};
};

constexpr std::array kControllers{"Slots=40", "Controller=auto", "Controller=score"};
constexpr const char* kServers =
    "\nServerName=a Storage=se\nServerName=b Storage=se\nServerName=c Storage=se";

}  // namespace

TEST(readings, the_last_good_one_stands_until_stale_after) {
  for (const char* keys : kControllers) {
    PolledStorage se(keys);
    const SnapshotEntry good = se.poll(100, {{2.5, 1e6, 9, ""}});
    ck_assert(good.room.budget.has_value() == (keys != kControllers[0]));
    for (const int age : {5, 10, 29}) {
      const SnapshotEntry entry = se.poll(100 + age, {failed()});
      ck_assert(entry.room.load == 2.5 && entry.throughput == 1e6 && entry.streams == 9);
      ck_assert(entry.room.budget == good.room.budget &&
                entry.room.file_pace == good.room.file_pace);
      ck_assert_int_eq(age_of(entry), age);
      ASSERT_TEXT(entry.problem, "the reply is empty");
    }
    ASSERT_CONTAINS(se.last_line, "the reply is empty; the last good reading stands");
    ck_assert(se.monitor->stale_at() == at(130));

    const SnapshotEntry lost = se.poll(130, {failed()});
    ck_assert(!lost.room.load && !lost.throughput && !lost.streams && !lost.room.budget);
    ck_assert_int_eq(age_of(lost), 0);
    ASSERT_TEXT(lost.problem, "the reply is empty");
    ASSERT_TEXT(se.last_line, "se: unknown: the reply is empty");

    const SnapshotEntry back = se.poll(135, {load(0.1)});
    ck_assert(back.room.load < 0.2 && back.problem.empty());
    ck_assert(back.room.budget.has_value() == good.room.budget.has_value());
  }
}

TEST(readings, auto_is_given_no_reading_twice) {
  PolledStorage se("Controller=auto");
  const Figures quiet{0.1, 1e6, 4, ""};
  const std::optional<double> budget = se.poll(100, {quiet}).room.budget;
  // A poll that hangs, one that fails, one that lacks a figure, and one that does so without a
  // word.
  ck_assert(se.poll(110, {quiet}, 100).room.budget == budget);
  ck_assert(se.poll(115, {failed()}).room.budget == budget);
  ck_assert(se.poll(120, {{0.1, {}, 4, "no throughput"}}).room.budget == budget);
  const SnapshotEntry silent = se.poll(125, {{{}, {}, 4, ""}});
  ck_assert(silent.room.budget == budget);
  ASSERT_TEXT(silent.problem, "the reply gives no load");
  ck_assert(se.poll(129, {{0.11, 1.1e6, 4, ""}}).room.budget > budget);
}

TEST(readings, score_goes_on_counting_while_one_stands) {
  PolledStorage se("Controller=score");
  const std::optional<double> budget = se.poll(100, {load(0.5)}).room.budget;
  se.usage.completed = 50;
  ck_assert(se.poll(105, {failed()}).room.budget > budget);
}

TEST(readings, a_bad_figure_does_not_hold_back_a_new_load) {
  for (const char* keys : kControllers) {
    PolledStorage se(keys);
    se.poll(100, {{0.1, 1e6, 4, ""}});
    const SnapshotEntry entry = se.poll(105, {{2.5, {}, 4, "no throughput"}});
    ck_assert(entry.room.load == 2.5 && entry.throughput == 1e6);
    ck_assert_int_eq(age_of(entry), 0);
    ck_assert(se.poll(110, {{0.2, {}, 4, "no throughput"}}).room.load == 0.2);
  }
}

TEST(readings, a_failed_server_opens_nothing) {
  PolledStorage strict(std::string("Slots=40") + kServers);
  strict.poll(100, {load(0.7), load(0.1), load(0.1)});
  ck_assert(strict.poll(105, {failed(), load(0.1), load(0.1)}).room.load == 0.7);
  ck_assert(strict.poll(110, {failed(), load(1.5), load(0.1)}).room.load == 1.5);

  PolledStorage lenient(std::string("Slots=40 MinServers=1") + kServers);
  lenient.poll(100, {load(2.5), load(0.8), load(0.1)});
  ck_assert(lenient.poll(125, {failed(), load(0.8), load(0.1)}).room.load == 2.5);
  ck_assert(lenient.poll(130, {failed(), load(0.8), load(0.1)}).room.load == 0.8);
  ck_assert(lenient.poll(135, {failed(), failed(), load(0.1)}).room.load == 0.8);
  ck_assert(lenient.poll(140, {failed(), load(0.3), load(0.1)}).room.load == 0.3);
}

TEST(readings, data_that_ages_out_gets_no_second_term) {
  PolledStorage se("Slots=40");
  se.poll(100, {load(2.5)});
  ck_assert(se.poll(105, {{{}, {}, {}, "stale", at(20)}}).room.load == 2.5);
  se.poll(110, {load(2.5)});
  ck_assert(!se.poll(115, {{{}, {}, {}, "stale", at(112)}}).room.load);
}

TEST(readings, one_stands_through_a_reload_and_a_restart) {
  for (const char* keys : kControllers) {
    PolledStorage se(keys);
    const SnapshotEntry good = se.poll(100, {load(2.5)});
    se.configure(std::string(keys) + " Timeout=3");
    const SnapshotEntry reloaded = se.poll(110, {failed()});
    ck_assert(reloaded.room.load == 2.5 && reloaded.room.budget == good.room.budget);

    PolledStorage next(keys);
    next.monitor->inherit(reloaded, at(500));
    const SnapshotEntry restarted = next.poll(505, {failed()});
    ck_assert(restarted.room.load == 2.5 && restarted.room.budget == good.room.budget);
    ck_assert_int_eq(age_of(restarted), 15);
    ck_assert(!next.poll(521, {failed()}).room.load);
  }
}

TEST(readings, an_old_or_future_entry_is_not_inherited) {
  for (const int offset : {-31, 3600}) {
    PolledStorage se("Slots=40");
    SnapshotEntry entry;
    entry.time = wall_now() + Seconds(offset);
    entry.room.load = 0;
    se.monitor->inherit(entry, at(100));
    ck_assert(!se.poll(100, {failed()}).room.load);
  }
}

TEST(readings, a_figure_that_is_no_longer_asked_for_is_dropped) {
  PolledStorage se("Controller=auto");
  se.poll(100, {{2.5, 1e6, 9, ""}});
  se.configure("Controller=auto ThroughputPath=/rate");
  const SnapshotEntry entry = se.poll(105, {{{}, 1e6, {}, ""}});
  ck_assert(!entry.room.load && !entry.streams && entry.problem.empty());
}

TEST(readings, the_log_names_the_state_that_the_gate_sees) {
  PolledStorage se("Slots=40 High=0.2");
  se.poll(100, {load(0.15)});
  ASSERT_TEXT(se.last_line, "se: normal: load 0.15");
  se.poll(105, {load(0.21)});
  se.poll(110, {load(0.195)});
  ASSERT_TEXT(se.last_line, "se: high: load 0.21");
}
