// Time that iogate takes from a job, it gives back.

#include <random>

#include "gate/queue/given_time.hpp"
#include "gate/queue/wait_claim.hpp"
#include "steered_site.hpp"
#include "unit.hpp"

using namespace iogate;
using service::ClientId;
using unit::SteeredSite;

namespace {

void close(SteeredSite& site) {
  site.overrides.entries = {{"se1", Overrides::Action::kClose}};
  site.run(1);
}

}  // namespace

TEST(time, a_job_loses_wall_time_however_many_steps_and_transfers_it_has) {
  SteeredSite site("Slots=1 Brake=yes");
  for (ClientId id = 1; id <= 8; ++id) site.steps[id] = {.job = 7};
  site.run(100);
  const double paused = site.paused_seconds(1);
  ck_assert_double_gt(paused, 80);
  ck_assert_double_eq_tol(site.gate[7].lost.total.count(), paused, 1.5);

  close(site);
  for (int i = 0; i < 50; ++i) site.ask(1, {.job = 7});
  site.run(100);
  const LostTime& lost = site.gate[7].lost;
  ck_assert_double_eq_tol(lost.waited.count(), 100, 1.5);
  ck_assert_double_eq_tol(lost.paused.count(), site.paused_seconds(1), 1.5);
  ck_assert_double_eq_tol(lost.total.count(), paused + 101, 2);
  ck_assert_int_eq(site.notices.size(), 1);
  ASSERT_CONTAINS(site.notices[0].second, "se1 is overloaded");
}

TEST(time, no_more_is_taken_than_can_be_given_back) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    SteeredSite site("Slots=1 Brake=yes");
    close(site);
    std::map<JobId, ClientId> waiters;
    for (JobId job = 1; job <= 12; ++job) {
      site.gate[job].most = site.gate[job].given = Minutes(random() % 3);
      site.steps[job] = {};
      if (random() % 2 == 0) waiters[job] = site.ask(1, {.job = job});
    }
    site.run(400);
    for (const auto& [job, record] : site.gate) {
      ck_assert_double_le(record.lost.total.count(), record.most.count() + 0.5);
      ck_assert_double_le(site.paused_seconds(job), record.most.count() + 0.5);
      if (!waiters.contains(job)) continue;
      ck_assert_double_ge(record.lost.total.count(), record.most.count());
      ASSERT_CONTAINS(site.reasons[waiters[job]], "cannot grow any more (se1: closed");
    }
    ck_assert_int_eq(site.granted.size(), waiters.size());
    ck_assert_double_eq(site.running_streams(), 12);
  }
}

TEST(time, a_silent_gate_is_trusted_only_for_a_while_and_only_with_waits) {
  SteeredSite site("Slots=1 Brake=yes\nStaleAfter=20");
  close(site);
  site.gate[7] = {.given = Seconds(60), .most = Seconds(600)};
  const ClientId known = site.ask(1, {.job = 7});
  const ClientId endless = site.ask(1);
  site.run(5);
  site.gate_answers = false;
  const ClientId unknown = site.ask(1);
  for (ClientId id = 1; id <= 4; ++id) site.steps[id] = {};
  site.run(19);
  ck_assert(site.granted.empty());
  site.run(2);
  ck_assert(site.granted == std::set({unknown}));
  site.run(35);
  ck_assert(site.granted == std::set({unknown, known}));
  ck_assert(!site.granted.contains(endless));
  ck_assert_double_eq(site.paused_seconds(1), 0);
}

TEST(time, many_short_waits_add_up_and_the_owner_is_told_once) {
  SteeredSite site("Slots=1");
  site.gate[7] = {.given = Seconds(60), .most = Seconds(600)};
  for (int i = 0; i < 30; ++i) {
    const ClientId other = site.ask(2);
    const ClientId own = site.ask(1, {.job = 7});
    site.run(0.7);
    site.end(other);
    site.end(own);
    site.run(i % 2 == 0 ? 1 : 30);
  }
  ck_assert_double_eq_tol(site.gate[7].lost.total.count(), 21, 0.01);
  ck_assert_int_eq(site.notices.size(), 1);
  ASSERT_CONTAINS(site.notices[0].second, "time limit grows");
  ck_assert(site.steering.delays(site.now).empty());
}

TEST(time, a_restart_of_the_service_loses_none_and_a_requeue_begins_anew) {
  SteeredSite site("Slots=1");
  close(site);
  site.ask(1, {.job = 7});
  site.run(40);
  site.restart();
  site.run(1);
  for (const double seconds : {20, 25, 10})
    site.ask(1, {.job = 7, .unseen_wait = Seconds(seconds)});
  site.run(10);
  ck_assert_double_eq_tol(site.gate[7].lost.total.count(), 75, 2.1);
  site.gate[7] = {.run = 2};
  site.run(10);
  ck_assert_double_eq_tol(site.gate[7].lost.total.count(), 10, 1.5);
}

TEST(time, a_wait_through_an_outage_goes_on_until_the_gate_has_had_time_to_answer) {
  for (const bool answers : {true, false}) {
    SteeredSite site("Slots=1");
    close(site);
    site.run(1);
    site.gate_answers = false;
    site.ask(1, {.job = 7, .unseen_wait = Seconds(34)});
    site.run(3);
    ck_assert(site.granted.empty());
    site.gate_answers = answers;
    site.run(40);
    ck_assert(site.granted.empty() == answers);
  }
}

TEST(time, a_transfer_that_starts_at_once_is_nothing_to_the_gate) {
  SteeredSite site("Slots=2");
  site.ask(1);
  ck_assert(site.steering.delays(site.now).empty());
}

TEST(time, whole_minutes_are_given_ahead_up_to_the_limit_that_was_asked_for) {
  ck_assert(minutes_owed(Seconds(0.9)) == Minutes(0));
  ck_assert(minutes_owed(Seconds(1)) == Minutes(1));
  ck_assert(minutes_owed(Seconds(55)) == Minutes(2));
  const GivenTime time{Minutes(10), Minutes(3)};
  ck_assert(time.most(Seconds::max()) == Minutes(10));
  ck_assert(time.most(Seconds(179)) == Minutes(5));
  ck_assert(time.most(Seconds(-500)) == Minutes(3));
}

TEST(time, an_owner_who_cuts_the_limit_gains_nothing_and_an_admins_raise_stands) {
  const auto after = [](std::optional<Minutes> limit) {
    GivenTime time{Minutes(10), Minutes(6), {Seconds(300)}};
    time.follow(limit);
    ck_assert(time.lost.total == Seconds(300));
    return std::pair(time.asked.value_or(Minutes(0)).count(), time.given.count());
  };
  ck_assert(after(Minutes(16)) == std::pair(10L, 6L));
  ck_assert(after(Minutes(15)) == std::pair(10L, 5L));
  ck_assert(after(Minutes(4)) == std::pair(4L, 0L));
  ck_assert(after(Minutes(30)) == std::pair(30L, 0L));
  ck_assert(after(std::nullopt) == std::pair(0L, 0L));
}

TEST(time, what_is_stored_and_sent_reads_back) {
  const LostTime lost{Seconds(12.5), Seconds(3), Seconds(10.25)};
  const GivenTime time{Minutes(10), Minutes(1), lost};
  ck_assert(decode_given_time(encode_given_time(time)) == time);
  ck_assert(!decode_given_time("2,10,1,1,1,1") && !decode_given_time(""));
  const std::vector<Delay> delays{{4'000'000'000, 7, 2, lost}};
  ck_assert(decode_delays(encode_delays(delays)) == delays);
  const std::vector<Allowance> allowances{{1, 2, 3, lost, Seconds(60), Seconds(120), false, "a"},
                                          {}};
  ck_assert(decode_allowances(encode_allowances(allowances)) == allowances);
  ASSERT_CONTAINS(unit::error_of([] { decode_delays(R"({"version":1,"jobs":[[1,2,3,-1,0,0]]})"); }),
                  "out of range");
  const WaitClaim claim = decode_wait_claim(encode_wait_claim({7, Seconds(1e6)})).value();
  ck_assert(claim.job == 7 && claim.length == WaitClaim::kLongest);
  ck_assert(!decode_wait_claim("#!/bin/sh\n"));
  ck_assert(decode_spare_time("sbatch: error: " + encode_spare_time(Seconds(4.5)) + "\nx") ==
            Seconds(4.5));
}
