// What iogate transfer decides by itself: whether its command uses the slot, and when to go on
// without the service.

#include <algorithm>
#include <functional>

#include "tools/transfer/locations.hpp"
#include "tools/transfer/outage.hpp"
#include "tools/transfer/progress.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::transfer;
using service::Progress;

namespace {

/// When the command first shows that progress, or -1 if it does not within 200 seconds.
double first_time(Progress wanted, const std::function<CommandSample(double)>& command,
                  double from = 0) {
  ProgressJudge judge{Time()};
  for (Time now; now < Time(Seconds(200));) {
    now += judge.next_gap(now);
    const double seconds = now.time_since_epoch().count();
    if (judge.observe(command(seconds), now) == wanted && seconds >= from) return seconds;
  }
  return -1;
}

const WallTime kBegan = from_unix(1e9);

}  // namespace

TEST(transfer_client, a_command_that_hangs_on_a_pipe_is_blocked_at_once_and_idle_after_a_minute) {
  const auto command = [](double /*at*/) {
    return CommandSample{.bytes = 7e4, .waits_for_peer = true};
  };
  ck_assert_double_le(first_time(Progress::kBlocked, command), 0.21);
  ck_assert_double_eq_tol(first_time(Progress::kIdle, command), 60.5, 0.5);
}

TEST(transfer_client, a_copy_is_busy_while_it_keeps_a_pace_or_waits_for_slow_storage) {
  const auto steady = [](double at) {
    return CommandSample{.bytes = 1e5 * at, .waits_for_peer = true};
  };
  const auto bursts = [](double at) { return CommandSample{.bytes = 1e6 * std::floor(at / 8)}; };
  for (const Progress other : {Progress::kBlocked, Progress::kIdle}) {
    ck_assert_double_eq(first_time(other, steady), -1);
    ck_assert_double_eq(first_time(other, bursts), -1);
  }
  const auto stalled = [](double /*at*/) {
    return CommandSample{.waits_in_file_system = true, .waits_for_peer = true};
  };
  ck_assert_double_eq(first_time(Progress::kBlocked, stalled), -1);
  ck_assert_double_ge(first_time(Progress::kIdle, stalled), 60);
}

TEST(transfer_client, a_trickle_lends_its_slot_until_it_speeds_up) {
  const auto command = [](double at) {
    return CommandSample{2e4 * at + 1e6 * std::max(at - 100, 0.0)};
  };
  ck_assert_double_eq_tol(first_time(Progress::kBlocked, command), 11, 1.1);
  ck_assert_double_eq_tol(first_time(Progress::kIdle, command), 20.5, 0.6);
  ck_assert_double_eq_tol(first_time(Progress::kBusy, command, 20), 101, 1);
}

TEST(transfer_client, waiters_outlast_a_restart_and_then_go_spread_out) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::minstd_rand random(seed + 1);
    const int nodes = 1 + static_cast<int>(random() % 20);
    const int each = 1 + static_cast<int>(random() % 200);
    std::vector<double> starts;
    for (int node = 0; node < nodes; ++node) {
      // An outage of a minute ago, which the service has come back from.
      std::optional<Outage> outage =
          Outage{kBegan - Seconds(20), kBegan - Seconds(30), kBegan - Seconds(60)};
      for (int i = 0; i < each; ++i) {
        const WallTime now = kBegan + Seconds(i * 0.01);
        const Seconds wait =
            plan_start(outage, {i + 1, i == 0 || i % 2 == 0, true}, now, random) - now;
        ck_assert(wait > Seconds(32) && wait <= kLongestOutageWait);
        starts.push_back(wait.count() + i * 0.01);
      }
    }
    std::ranges::sort(starts);
    for (auto first = starts.begin(); first != starts.end(); ++first) {
      const auto together = std::ranges::lower_bound(starts, *first + 1) - first;
      ck_assert_msg(together <= 4 + std::ssize(starts) / 8, "seed %u", seed);
    }
  }
}

TEST(transfer_client, in_a_long_outage_a_burst_is_spread_out_and_a_sequence_does_not_wait) {
  std::minstd_rand random;
  std::optional<Outage> outage;
  WallTime now = plan_start(outage, {1, false, false}, kBegan, random);
  for (pid_t pid = 2; pid < 2000; ++pid) {
    now += Seconds(0.3);
    ck_assert(plan_start(outage, {pid, false, false}, now, random) == now);
  }
  now += Seconds(10);
  for (int i = 0; i < 30; ++i)
    ck_assert_double_eq_tol((plan_start(outage, {1, false, i > 0}, now, random) - now).count(), i,
                            1e-3);
  // Hours later, this may be another restart.
  now += Seconds(7200);
  ck_assert(plan_start(outage, {1, false, false}, now, random) > now + Seconds(32));
}

TEST(transfer_client, a_location_never_holds_a_nul_which_the_service_would_refuse) {
  ASSERT_TEXT(locations_in({"https://h/a%00b"}).at(0).path, "/a%00b");
}

TEST(transfer_client, no_token_or_password_leaves_the_node) {
  const std::vector<service::Location> locations =
      locations_in({"--url=https://me:SECRET@[fd00::1]:8443/a%20b?authz=SECRET", "-c",
                    "curl 'davs://h/f?t=SECRET'", "-H", "Authorization: Bearer x/SECRET="});
  ck_assert(locations.at(0).host == "fd00::1" && locations[0].port == 8443);
  ASSERT_TEXT(locations[0].path, "/a b");
  ck_assert(locations.at(1).host == "h" && locations[1].port == 443);
  for (const service::Location& location : locations)
    ck_assert((location.authority + location.path).find("SECRET") == std::string::npos);
}
