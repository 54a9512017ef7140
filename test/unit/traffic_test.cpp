// Whose traffic is, when a connection is a stream, and how often a step is sampled.

#include <fmt/format.h>

#include <cmath>

#include "common/service/storage_map.hpp"
#include "node/proc/mounts.hpp"
#include "node/traffic/places.hpp"
#include "node/traffic/sampling.hpp"
#include "node/traffic/tcp_stream.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;           // NOLINT(google-build-using-namespace)
using namespace iogate::traffic;  // NOLINT(google-build-using-namespace)

const MountTable kNode(
    "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "21 20 0:30 / /home rw shared:5 - autofs auto.home rw\n"
    "22 21 0:40 / /home rw shared:6 master:2 - nfs4 fs1:/home "
    "rw,clientaddr=10.0.0.9,addr=10.1.0.7\n"
    "23 20 0:41 / /big\\040data rw - lustre 10.2.0.1@tcp:/big rw\n"
    "24 20 0:42 / /cvmfs/vo rw - fuse cvmfs2 ro\n"
    "25 20 0:43 / /eos rw - fuse eosuser rw\n"
    "damaged\n"
    "26 20 0:44 / /cut rw -\n");

/// Takes the StorageName lines of an iogate.conf.
StorageMap map_of(const std::string& lines) {
  std::vector<service::NodeSettings::Storage> storage;
  for (Record& line : read_records(lines, "iogate.conf")) {
    storage.push_back({line.text("StorageName").value_or(""), read_traffic_config(line),
                       line.flag("Default") == true});
  }
  return StorageMap(storage, [](const std::string& name) {
    return name == "door" ? std::vector{*parse_ip("10.9.0.1"), *parse_ip("fd00::9")}
                          : std::vector<IpAddress>();
  });
}

std::string text_of(const Owner& owner) { return owner.storage + (owner.presumed ? "?" : ""); }

std::string file_owner(const StorageMap& map, std::string_view path,
                       const MountTable& seen_in = kNode) {
  const Mount& mount = *seen_in.find(path);
  const node::Place place{.names = kNode.names_of(path, mount),
                          .server = {parse_ip(mount.server).value_or(IpAddress()), 2049},
                          .is_like_storage = true,
                          .is_remote = mount.is_remote()};
  return text_of(place.settled(&map).owner.value());
}

std::string peer_owner(const StorageMap& map, const std::string& address, int port = 1094) {
  return text_of(map.of_peer({*parse_ip(address), port}));
}

const Client kAsleep{};
const Client kExpecting{.listening = true, .expecting = true};
const Client kListening{.listening = true};

/// A connection that is sampled four times a second.
struct Line {
  static constexpr Seconds kGap{0.25};

  TcpStream stream;
  TcpState state{.written = 1};
  Time now{Seconds(1000)};

  void send(double bytes) {
    pass(Seconds(0.01));
    state.written += bytes;
    state.since_sent = state.since_confirmed = Seconds(0);
  }

  void receive(double bytes) {
    pass(Seconds(0.01));
    state.received += bytes;
    state.since_received = state.since_confirmed = Seconds(0);
  }

  void pass(Seconds time) {
    state.since_sent += time;
    state.since_received += time;
    state.since_confirmed += time;
  }

  /// The mean streams over that time. `each_period` acts at the start of every period.
  template <typename Action>
  double run(double seconds, const Client& client, double period, Action each_period) {
    const long samples = std::lround(seconds / kGap.count());
    double sum = 0;
    for (long i = 0; i < samples; ++i) {
      if (i % std::lround(period / kGap.count()) == 0) each_period();
      pass(kGap);
      now += kGap;
      sum += stream.observe(now, kGap, state, client).streams;
    }
    return sum / static_cast<double>(samples);
  }

  double run(double seconds, const Client& client) {
    return run(seconds, client, seconds, [] {});
  }

  double exchange(double seconds, const Client& client, double period, double bytes) {
    return run(seconds, client, period, [&] {
      send(30);
      receive(bytes);
    });
  }
};

}  // namespace

TEST(traffic, mounts_are_found_by_path) {
  ck_assert_uint_eq(kNode.mounts().size(), 6);
  ASSERT_TEXT(kNode.find("/home/u/f")->server, "10.1.0.7");
  ASSERT_TEXT(kNode.find("/homework")->type, "ext4");
  ck_assert(kNode.find("/big data/f")->is_remote() && kNode.find("/big data")->counts_fetches());
  ck_assert(kNode.find("/eos/f")->is_remote() && !kNode.find("/cvmfs/vo/f")->is_remote());
  ck_assert(kNode.find("pipe:[7]") == nullptr);
  ck_assert(kNode.find("/tmp")->is_local() && !kNode.find("/eos")->counts_fetches());
  ASSERT_TEXT(kNode.with_id(25)->point, "/eos");
  ASSERT_TEXT(MountTable("7 1 0:9 / /data rw - nfs fs1:/ rw", "/jail").with_id(7)->point,
              "/jail/data");
}

TEST(traffic, the_most_specific_mount_or_host_wins) {
  const StorageMap map = map_of(
      "StorageName=a Default=yes Mount=/home,/scratch Hosts=10.9.0.0/17,fd00::/64,gone\n"
      "StorageName=b Mount=/home/vo Hosts=door:1094");
  ASSERT_TEXT(file_owner(map, "/home/u/f"), "a");
  ASSERT_TEXT(file_owner(map, "/home/vo/f"), "b");
  ASSERT_TEXT(file_owner(map, "/home/vol/f"), "a");
  ASSERT_TEXT(file_owner(map, "/scratch/f"), "a");
  ASSERT_TEXT(file_owner(map, "/big data/f"), "");
  ASSERT_TEXT(peer_owner(map, "10.9.0.1"), "b");
  ASSERT_TEXT(peer_owner(map, "::ffff:10.9.0.1"), "b");
  ASSERT_TEXT(peer_owner(map, "fd00::9"), "b");
  ASSERT_TEXT(peer_owner(map, "fd00::9", 443), "a");
  ASSERT_TEXT(peer_owner(map, "10.9.127.255"), "a");
  ASSERT_TEXT(peer_owner(map, "10.9.128.0"), "");
  ck_assert(map.unresolved() == std::vector<std::string>{"gone"});
  ASSERT_TEXT(file_owner(map_of("StorageName=a Hosts=10.1.0.7"), "/home/f"), "a");
}

TEST(traffic, a_container_sees_the_same_storage_under_other_names) {
  const MountTable container(
      "50 1 0:70 / / rw - overlay overlay rw\n"
      "51 50 0:40 /vo/run7 /input rw - nfs4 fs1:/home rw\n"
      "52 50 8:1 /tmp/job7 /home rw - ext4 /dev/sda1 rw\n");
  const StorageMap map = map_of("StorageName=a Mount=/home\nStorageName=b Mount=/home/vo");
  ASSERT_TEXT(file_owner(map, "/input/f", container), "b");
  ASSERT_TEXT(file_owner(map, "/home/f", container), "");
}

TEST(traffic, unnamed_network_traffic_goes_to_a_default_that_names_nothing) {
  const StorageMap map = map_of("StorageName=a Default=yes\nStorageName=b Hosts=door");
  ASSERT_TEXT(file_owner(map, "/big data/f"), "a?");
  ASSERT_TEXT(file_owner(map, "/tmp/f"), "");
  ASSERT_TEXT(file_owner(map, "/cvmfs/vo/f"), "");
  ASSERT_TEXT(peer_owner(map, "10.0.0.1"), "a?");
  ASSERT_TEXT(peer_owner(map, "10.9.0.1"), "b");
  ASSERT_TEXT(peer_owner(map_of(""), "10.0.0.1"), "?");
  ASSERT_TEXT(peer_owner(map_of("StorageName=a\nStorageName=b Hosts=door"), "10.0.0.1"), "");
}

TEST(traffic, a_rate_of_bytes_is_no_stream_and_an_open_request_is_one) {
  ck_assert_double_lt(Line().exchange(60, kAsleep, 0.5, 25e3), 0.001);
  Line logger;
  logger.state.unconfirmed = 2500;
  ck_assert_double_lt(logger.run(60, kAsleep, 0.25, [&] { logger.send(2500); }), 0.001);
  ck_assert_double_gt(logger.run(60, kAsleep), 0.95);
  Line trickle;
  trickle.send(100);
  ck_assert_double_eq(trickle.run(5, kListening), 1);
  ck_assert_double_gt(trickle.run(300, kExpecting, 20, [&] { trickle.receive(20e3); }), 0.99);
}

TEST(traffic, a_request_in_the_same_tick_as_an_answer_is_seen_by_its_acknowledgement) {
  Line line;
  line.send(30);
  line.receive(60);
  line.state.since_sent = line.state.since_received = line.state.since_confirmed = Seconds(0.04);
  ck_assert_double_eq(line.run(5, kListening), 0);
  line.state.since_confirmed -= Seconds(0.04);
  ck_assert_double_eq(line.run(5, kListening), 1);
  line.state.since_confirmed = Seconds(0);
  ck_assert_double_eq(line.run(5, kListening), 0);
}

TEST(traffic, idle_connections_and_chatter_cost_nothing) {
  ck_assert_double_eq(Line().run(60, kExpecting), 0);
  ck_assert_double_eq(Line().exchange(3600, kExpecting, 1, 100), 0);
  ck_assert_double_lt(Line().exchange(600, kAsleep, 30, 1e6), 0.001);
  Line done;
  done.exchange(10, kListening, 0.25, 1e6);
  done.run(1, kListening);
  ck_assert_double_eq(done.run(60, kListening), 0);
}

TEST(traffic, silence_counts_for_a_while_unless_the_client_has_moved_on) {
  Line line;
  line.exchange(10, kExpecting, 0.25, 1e6);
  Line left = line;
  ck_assert_double_eq(line.run(25, kExpecting), 1);
  line.run(5, kExpecting);
  ck_assert_double_eq(line.run(60, kExpecting), 0);
  ck_assert_double_eq(left.run(25, {.expecting = true, .moved_on = true}), 0);
}

TEST(traffic, a_client_that_computes_between_reads_is_light) {
  const Client computing{.runnable = true, .computed = Line::kGap, .listening = true};
  ck_assert_double_lt(Line().exchange(60, computing, 0.25, 125e3), 0.02);
  ck_assert_double_eq(Line().exchange(60, computing, 0.25, 100e6), 1);
}

TEST(traffic, an_exchange_is_one_request_and_a_small_one_is_metadata) {
  TcpStream stream;
  TcpState state{.received = 8000, .written = 5000, .packets_received = 100, .packets_sent = 100};
  const Activity lookups = stream.observe(Time(), Seconds(1), state, kListening);
  ck_assert(lookups.requests == 100 && lookups.is_metadata);
  state = {.received = 1e7, .written = 5500, .packets_received = 7000, .packets_sent = 110};
  const Activity reads = stream.observe(Time(), Seconds(1), state, kListening);
  ck_assert(reads.requests == 10 && !reads.is_metadata);
}

TEST(traffic, the_steps_of_a_node_share_one_allowance) {
  const Seconds cost(0.0005);
  for (const int steps : {1, 16, 256}) {
    const SamplingState old{.age = std::chrono::hours(1),
                            .steps = steps,
                            .is_active = true,
                            .cost = cost,
                            .used = Seconds(1)};
    ck_assert_double_le(steps * cost / sampling_gap(old), 0.007);
  }
  ck_assert(sampling_gap({.age = Seconds(0.01), .steps = 256, .cost = cost}) < Seconds(0.005));
}

TEST(traffic, a_step_of_any_size_keeps_to_its_share_of_cpu_from_its_start) {
  for (const Seconds cost : {Seconds(0.001), Seconds(0.02), Seconds(0.3)}) {
    SamplingState state{.is_active = true};
    for (Seconds used{0}; state.age < Seconds(600); used += cost) {
      ck_assert(used <= Seconds(0.1) + 0.007 * state.age + cost);
      const Seconds gap = sampling_gap(state);
      state.age += gap;
      state.charge(cost, gap);
    }
  }
}
