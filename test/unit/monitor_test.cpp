#include <unistd.h>

#include <cstdlib>

#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "folder.hpp"
#include "monitor/daemon/prestage.hpp"
#include "monitor/publish/history.hpp"
#include "monitor/sources/combine.hpp"
#include "monitor/sources/probe.hpp"
#include "monitor/sources/samples.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::error_of;
using unit::Folder;

namespace {

Time at(double seconds) { return Time(Seconds(seconds)); }

MonitorConfig monitor_of(const std::string& keys) {
  return read_config("StorageName=se Slots=8 " + keys, "iogate.conf").resources.at(0).monitor;
}

/// An SE with the servers a, b and c.
MonitorConfig three_servers(const std::string& keys, const std::string& last_server_keys = "") {
  return monitor_of(keys + "\nServerName=a Storage=se\nServerName=b Storage=se\n" +
                    "ServerName=c Storage=se " + last_server_keys);
}

Figures load(double value) { return {value, {}, {}, ""}; }
Figures traffic(double throughput, double streams) { return {{}, throughput, streams, ""}; }
Figures down() { return {{}, {}, {}, "refused"}; }

Status status_at(int second) {
  Status status;
  status.time = from_unix(second);
  status.resources.emplace_back().load = second / 10.0;
  return status;
}

}  // namespace

TEST(monitor, servers_inherit_keys) {
  const MonitorConfig monitor = three_servers(
      "Monitor=json Url=https://se/x TokenFile=/t Timeout=3 OptimalThroughput=1.5GB/s",
      R"(Monitor=command Command="sh -c 'echo 1'" OptimalThroughput=2Mi)");
  ck_assert(monitor.optimum.throughput == 1.5e9);
  ck_assert(monitor.sources[0].http.token_file == "/t" && !monitor.sources[0].optimum.throughput);
  const SourceConfig& last = monitor.sources[2];
  ck_assert(last.timeout == Seconds(3) && last.optimum.throughput == 2 << 20);
  ck_assert((last.command == std::vector<std::string>{"sh", "-c", "echo 1"}));
  ck_assert(!monitor_of("").monitored());
}

TEST(monitor, bad_keys_are_named) {
  for (const auto& [keys, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Monitor=json", "needs Url"},
           {"Url=file:///x", "Url needs Monitor"},
           {"Monitor=json Url=ftp://h/x", "must start with"},
           {"Monitor=json Url=file:///x LoadPath=load", "JSON Pointer"},
           {"Monitor=json Url=file:///x LoadQuery=up", "LoadQuery"},
           {"Monitor=json Url=file:///x StreamsPath=/n", "gives no load"},
           {"Monitor=prometheus Url=http://h", "set LoadQuery"},
           {"Monitor=xrootd Url=root://h", "OptimalStreams"},
           {"Monitor=xrootd Url=root://h OptimalThroughput=1Gb", "not a number of bytes"},
           {"Monitor=xrootd Url=root://h OptimalThroughput=0", "more than 0"},
           {"Monitor=command Command=\"a 'b\"", "open quote"},
           {"Monitor=dcache Url=http://h MinServers=2", "MinServers"},
           {"Monitor=dcache Url=http://a\nServerName=b Storage=se Url=http://b", "nothing would"},
           {"\nListen=host:0", "port"},
       }) {
    const std::string text = keys;
    ASSERT_CONTAINS(error_of([&] { monitor_of(text); }), cause);
  }
  ck_assert(monitor_of("Monitor=xrootd Url=root://h Controller=auto").monitored());
}

TEST(monitor, listen_addresses) {
  const auto address = [](const std::string& value) {
    return read_config("Listen=" + value, "iogate.conf").service.listen;
  };
  ck_assert((address("9477") == ListenAddress{"127.0.0.1", 9477}));
  ck_assert((address(":80") == ListenAddress{"0.0.0.0", 80}));
  ck_assert((address("[::1]:80") == ListenAddress{"::1", 80}));
}

TEST(monitor, the_first_optimum_reached_sets_the_load) {
  const MonitorConfig monitor = monitor_of(
      "Monitor=json Url=file:///x OptimalLoad=80 OptimalThroughput=1G ThroughputUnit=M "
      "OptimalStreams=100");
  ck_assert(combine_sources(monitor, {{40, 100, 10, ""}}, 1).load == 0.5);
  ck_assert(combine_sources(monitor, {{40, 700, 10, ""}}, 1).load == 0.7);
  ck_assert(combine_sources(monitor, {{40, 700, 90, ""}}, 1).load == 0.9);
  ck_assert(!combine_sources(monitor, {{40, 700, {}, "no streams"}}, 1).load);
  ck_assert(
      !combine_sources(monitor_of("Monitor=json Url=file:///x OptimalLoad=1e-9"), {load(1e305)}, 1)
           .load);
}

TEST(monitor, servers_add_up) {
  const std::string keys = "Monitor=xrootd Url=root://h OptimalStreams=60";
  const std::vector servers{traffic(1, 10), traffic(2, 10), traffic(3, 10)};
  const Figures sum = combine_sources(three_servers(keys), servers, 1);
  ck_assert(sum.load == 0.5 && sum.throughput == 6 && sum.streams == 30 && sum.problem.empty());
  ck_assert(combine_sources(three_servers(keys, "OptimalStreams=5"), servers, 1).load == 2);

  const std::vector loads{load(0.25), load(0.25), load(1)};
  ck_assert(combine_sources(three_servers("Monitor=dcache Url=http://h"), loads, 1).load == 1);
  ck_assert(
      combine_sources(three_servers("Monitor=dcache Url=http://h Combine=mean"), loads, 1).load ==
      0.5);
}

TEST(monitor, a_quantile_leaves_out_the_busiest_servers) {
  const std::vector loads{load(9), load(0.25), load(0.5)};
  const auto combined = [&](const std::string& how) {
    return combine_sources(three_servers("Monitor=dcache Url=http://h Combine=" + how), loads, 1)
        .load;
  };
  ck_assert(combined("median") == 0.5 && combined("p50") == 0.5 && combined("p100") == 9);
}

TEST(monitor, a_sum_takes_a_missing_server_to_be_like_the_others) {
  const auto sum = [](const std::vector<Figures>& loads) {
    return combine_sources(three_servers("Monitor=dcache Url=http://h Combine=sum MinServers=2"),
                           loads, 9)
        .load;
  };
  ck_assert(sum({load(1), load(0.25), load(0.5)}) == 1.75);
  ck_assert(sum({load(1), Figures{}, load(0.5)}) == 2.25);
}

TEST(monitor, a_server_that_is_down_is_not_idle) {
  const std::string keys = "Monitor=xrootd Url=root://h OptimalStreams=60";
  const Figures strict =
      combine_sources(three_servers(keys), {traffic(1, 10), down(), traffic(3, 10)}, 1);
  ck_assert(strict.empty());
  ASSERT_TEXT(strict.problem, "b: refused");

  const MonitorConfig lenient = three_servers(keys + " MinServers=2");
  const Figures estimate = combine_sources(lenient, {traffic(1, 10), down(), traffic(3, 10)}, 1);
  ck_assert(estimate.load == 0.5 && estimate.throughput == 6);
  ASSERT_TEXT(combine_sources(lenient, {down(), down(), traffic(3, 10)}, 1).problem,
              "a: refused (and 1 more)");
  ck_assert(combine_sources(lenient, {down(), down(), traffic(3, 10)}, 1).empty());
}

TEST(monitor, an_overload_shows_through_a_server_that_is_down) {
  const MonitorConfig sums = three_servers("Monitor=xrootd Url=root://h OptimalStreams=60");
  ck_assert(combine_sources(sums, {traffic(1, 50), down(), traffic(1, 40)}, 1).load == 1.5);
  const MonitorConfig loads = three_servers("Monitor=dcache Url=http://h");
  ck_assert(combine_sources(loads, {load(1.2), down(), load(0)}, 1).load == 1.2);
  ck_assert(!combine_sources(loads, {load(0.9), down(), load(0)}, 1).load);
}

TEST(monitor, problems_hold_no_secrets) {
  ASSERT_TEXT(public_text("GET https://me:pw@host/a?authz=abc failed\n\x1b[2J"),
              "GET https://host/a failed??[2J");
  ck_assert_uint_lt(public_text(std::string(100000, 'x')).size(), 300);
}

TEST(monitor, rates) {
  Rate rate;
  ASSERT_CONTAINS(error_of([&] { rate.update(100, at(0)); }), "second sample");
  ck_assert_double_eq(rate.update(300, at(2)), 100);
  ck_assert_double_eq(rate.update(300, at(2)), 100);
  ck_assert_double_eq(rate.update(300, at(3)), 0);
  ASSERT_CONTAINS(error_of([&] { rate.update(10, at(4)); }), "reset");
  ck_assert_double_eq(rate.update(15, at(5)), 5);
}

TEST(monitor, a_window_smooths_a_counter_that_moves_in_steps) {
  Rate rate(Seconds(10));
  rate.restart(0, at(0));
  for (int second = 1; second < 40; ++second) {
    const double value = rate.update(second - second % 5, at(second));
    if (second >= 10) ck_assert_double_eq(value, 1);
  }
}

TEST(monitor, age_survives_clock_jumps) {
  Freshness freshness;
  ck_assert(freshness.written(from_unix(997), at(10), from_unix(1000)) == at(7));
  ck_assert(freshness.written(from_unix(997), at(11), from_unix(5000)) == at(7));
  ck_assert(freshness.written(from_unix(997), at(99), from_unix(0)) == at(7));
  ck_assert(freshness.written(from_unix(9000), at(100), from_unix(1)) == at(100));
  ck_assert(freshness.written(from_unix(9000), at(200), from_unix(101)) == at(100));
}

TEST(monitor, a_flapping_state_is_rate_limited_and_ends_true) {
  std::vector<std::string> lines;
  Log log([&lines](std::string_view line) { lines.emplace_back(line); });
  for (int second = 0; second < 600; ++second) {
    const char* state = second % 2 == 0 ? "up" : "down";
    log.state("se", state, state, at(second));
  }
  ck_assert_uint_le(lines.size(), 20);
  for (int second = 600; second < 900; ++second) {
    log.state("se", fmt::format("stale for {}", second), "stale", at(second));
  }
  ck_assert_uint_le(lines.size(), 21);
  ASSERT_CONTAINS(lines.back(), "stale");
  ASSERT_CONTAINS(lines.back(), "changes not logged");
}

TEST(monitor, recent_keys_expire_and_are_bounded) {
  RecentKeys keys(2, Seconds(10));
  keys.add(1, at(0));
  keys.add(2, at(1));
  ck_assert(keys.renew(1, at(2)));
  keys.add(3, at(3));
  ck_assert(!keys.renew(2, at(3)));
  ck_assert(keys.renew(1, at(11)));
  ck_assert(!keys.renew(3, at(14)));
  ck_assert(keys.renew(1, at(20)));
}

TEST(monitor, history_is_bounded_and_keeps_the_newest) {
  const Folder folder;
  ASSERT_CONTAINS(error_of([&] { read_history(folder.path); }), "no history");
  constexpr std::size_t kLimit = 20000;
  for (int second = 0; second < 200; ++second)
    append_history(folder.path, status_at(second), kLimit);
  for (const char* file : {"/history.jsonl", "/history.1.jsonl"}) {
    ck_assert_uint_le(read_file(folder.path + file, kLimit).size(), kLimit / 2);
  }
  const std::vector<Status> records = read_history(folder.path);
  ck_assert_uint_gt(records.size(), read_history(folder.path + "/history.jsonl").size());
  int second = 200 - static_cast<int>(records.size());
  for (const Status& record : records) {
    ck_assert(record.time == from_unix(second) && record.resources.at(0).load == second / 10.0);
    ++second;
  }
}

TEST(monitor, history_survives_a_torn_line) {
  const Folder folder;
  const std::string file = folder.path + "/history.jsonl";
  for (const int second : {1, 2}) append_history(folder.path, status_at(second), 1 << 20);
  const std::string text = read_file(file, 1 << 20);
  replace_file(file, text.substr(0, text.size() - 30), 0644);
  ck_assert_uint_eq(read_history(file).size(), 1);
  append_history(folder.path, status_at(3), 1 << 20);
  ck_assert(read_history(file).at(1).time == from_unix(3));
}

TEST(monitor, history_of_another_format_is_refused) {
  const Folder folder;
  const std::string file = folder.path + "/history.jsonl";
  replace_file(file, "JobID|State\n", 0644);
  ASSERT_CONTAINS(error_of([&] { read_history(file); }), "not a history file");
  replace_file(file, R"({"format": "iogate-history", "version": 2})", 0644);
  ASSERT_CONTAINS(error_of([&] { read_history(file); }), "version 2");
}

TEST(monitor, probes_try_each_monitored_resource) {
  const std::vector<Probe> probes = probe_monitors(read_config(
      "PollInterval=0.1 StaleAfter=30\n"
      "StorageName=bare Slots=1 Monitor=command Command='echo .5'\n"
      "StorageName=none Slots=1\n"
      "StorageName=rate Controller=auto Monitor=command Command='date +%s%N' BytesPath=''\n"
      "StorageName=fails Slots=1 Monitor=command Command=false\n"
      "StorageName=hangs Slots=1 Monitor=command Command='sleep 60' Timeout=0.2\n"
      "StorageName=blind Controller=auto\n",
      "iogate.conf"));
  ck_assert_uint_eq(probes.size(), 5);
  ck_assert(probes[0].load == 0.5 && probes[0].problem.empty());
  ck_assert(probes[1].throughput > 0 && !probes[1].load && probes[1].problem.empty());
  ASSERT_TEXT(probes[2].problem, "false exited with status 1");
  ASSERT_CONTAINS(probes[3].problem, "did not finish");
  ASSERT_CONTAINS(probes[4].problem, "needs a Monitor");
}
