#include "common/state/overrides.hpp"
#include "common/state/private_status.hpp"
#include "common/state/snapshot.hpp"
#include "common/state/status.hpp"
#include "common/util/calendar.hpp"
#include "common/util/json.hpp"
#include "unit.hpp"

using namespace iogate;

// The literal documents are version 1 of each format, which every later release must read.

TEST(state, reads_a_snapshot_and_takes_nonsense_for_unknown) {
  const Snapshot snapshot = decode_snapshot(encode_snapshot(decode_snapshot(
      R"({"version":1,"resources":[{"name":"a","time":1798197829.25,"load":1.5,"budget":4},
                                   {"name":"b","load":-1,"budget":"4","problem":"down"}]})")));
  ck_assert(snapshot.at(0).room.load == 1.5 && snapshot[0].room.budget == 4.0);
  ck_assert_double_eq(unix_seconds(snapshot[0].time), 1798197829.25);
  ck_assert(!snapshot.at(1).room.load && !snapshot[1].room.budget);
  ASSERT_TEXT(snapshot[1].problem, "down");
}

TEST(state, reads_overrides) {
  const Overrides overrides = decode_overrides(encode_overrides(decode_overrides(
      R"({"version":1,"released_at":7,"overrides":[
            {"name":"a","action":"budget","slots":3,"until":100,"reason":"test"}]})")));
  ck_assert(overrides.released_at == from_unix(7));
  ASSERT_TEXT(describe(overrides.entries.at(0), from_unix(40)),
              "budget set to 3 by an admin until " + local_time(from_unix(100)) + ": test");
}

TEST(state, release_all_covers_the_jobs_that_were_queued_and_eligible) {
  const Overrides overrides = decode_overrides(encode_overrides(
      decode_overrides(R"({"version":1,"released_at":5000,"released_through":40})")));
  ck_assert(overrides.releases(40, from_unix(4999)));
  ck_assert(!overrides.releases(40, from_unix(5000)));
  ck_assert(!overrides.releases(40, WallTime()));
  ck_assert(!Overrides().releases(40, from_unix(4999)));

  const WallTime set_back = from_unix(1400);
  ck_assert(!overrides.releases(41, set_back));
}

TEST(state, release_all_on_an_empty_queue_covers_nothing) {
  const Overrides overrides = decode_overrides(encode_overrides(
      decode_overrides(R"({"version":1,"released_at":5000,"released_through":0})")));
  ck_assert(!overrides.releases(1, from_unix(1400)));
}

TEST(state, a_release_with_no_job_id_covers_every_earlier_job) {
  const Overrides overrides =
      decode_overrides(encode_overrides(decode_overrides(R"({"version":1,"released_at":5000})")));
  ck_assert(overrides.releases(41, from_unix(4999)));
  ck_assert(!overrides.releases(41, from_unix(5000)));
}

TEST(state, reads_the_status_and_the_front) {
  const Status status = decode_status(
      to_json(decode_status(R"({"version":1,"mode":"observe","resources":[{"name":"m"}],"storage":[
        {"name":"a","state":"overloaded","slots_used":6.4000001,"held":600,"causes":{"load":600}}]})"))
          .dump());
  ck_assert(status.mode == Mode::kObserve);
  ck_assert(status.resources.at(0).state == LoadState::kOverloaded);
  ck_assert_double_eq(status.resources[0].usage.slots_used, 6.4);
  ck_assert_int_eq(status.resources[0].causes.at(0).second, 600);
  ck_assert(!status.resources.at(1).is_storage);

  const PrivateStatus own = decode_private_status(encode_private_status(decode_private_status(
      R"({"version":1,"prestage":[{"storage":"a","name":"/f"}],"boosts":[{"job":9,"amount":5}]})")));
  ASSERT_TEXT(own.prestage.at(0).name, "/f");
  ck_assert_int_eq(own.boosts.at(0).amount, 5);
}

TEST(state, refuses_a_cut_file_and_a_newer_format) {
  ASSERT_CONTAINS(unit::error_of([] { decode_snapshot(R"({"version":1,"reso)"); }), "not JSON");
  ASSERT_CONTAINS(unit::error_of([] { decode_snapshot(R"({"version":2})"); }), "version 2");
}

TEST(state, a_planned_closure_reads_back_beside_other_overrides) {
  using Action = Overrides::Action;
  Overrides overrides;
  overrides.add({"se1", Action::kBudget, 3}, from_unix(10));
  overrides.add({"se1", Action::kClose, 0, from_unix(500)}, from_unix(10));
  overrides.add({"se1", Action::kClose}, from_unix(10));
  ck_assert(decode_overrides(encode_overrides(overrides)).entries.at(2).from == from_unix(500));
}
