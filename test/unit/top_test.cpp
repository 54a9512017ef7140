#include "common/util/text.hpp"
#include "tools/top/output.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::top;

namespace {

const std::vector<service::JobUsage> kJobs{
    {1, 0, Seconds(9), {}},
    {2, 0, Seconds(9), {{"", 9e9, 0, 5, 0}, {"se1", 3.1e6, 0, 1, 0.5}}},
    {3, 0, Seconds(9), {{"se1", 100, 2500, 6, 1}}, {true, Seconds(12)}},
    {4, 0, {}, {{"se1", 0, 0, 0, 0, 0, 2}}}};
const JobDirectory kDirectory{{1, {"1", "ann", "atlas", "idle", 1, {}}},
                              {2, {"9_2", "ann", "atlas", "a\033[2Jb", 4, 0.5}},
                              {3, {"3", "ann", "cms", "skim", 4, {}}},
                              {4, {"4", "bob", "", "", 0, {}}}};

}  // namespace

TEST(top, the_most_streams_come_first_and_users_text_stays_text) {
  ASSERT_TEXT(
      table(make_rows(kJobs, kDirectory, Grouping::kJob), Grouping::kJob),
      R"(JOBID  USER  STORAGE  READ/s  WRITE/s  REQ/s  STREAMS  WAIT  DECLARED  MEASURED  STATE    PAUSED  NAME
3      ann   se1         100     2.5k      0      6.0  100%         -      1.00  paused      12s  skim
9_2    ann   se1        3.1M        0      0      1.0   50%      0.50      0.25  moving        -  a?[2Jb
4      bob   se1           0        0      0      0.0    0%         -         -  waiting       -  -
9_2    ann   -          9.0G        0      0      5.0    0%      0.50      0.00  moving        -  a?[2Jb
1      ann   -             0        0      0      0.0    0%         -      0.00  quiet         -  idle
)");
}

TEST(top, a_user_has_the_sum_of_streams_and_the_mean_of_weights) {
  const Json first =
      to_json(make_rows(kJobs, kDirectory, Grouping::kUser), Grouping::kUser).items().front();
  ASSERT_TEXT(
      first.dump(),
      R"({"jobs": 2, "user": "ann", "cpus": 8, "storage": "se1", "state": "paused", )"
      R"("read_bytes_per_second": 3100100, "write_bytes_per_second": 2500, "streams": 7.0, )"
      R"("metadata_streams": 0.0, "requests_per_second": 0.0, )"
      R"("wait_share": 0.75, "declared_weight": 0.25, "measured_weight": 0.625, )"
      R"("slots_held": 0, "slots_awaited": 0, "paused_seconds": 12.0, "would_pause": false, )"
      R"("would_pause_seconds": 0.0})");
}

TEST(top, accounts_are_kept_apart_for_each_se) {
  std::vector<std::string> seen;
  for (const Row& row : make_rows(kJobs, kDirectory, Grouping::kAccount)) {
    seen.push_back(row.details.account + '@' + row.rates.storage);
  }
  ASSERT_TEXT(join(seen, " "), "cms@se1 atlas@se1 @se1 atlas@");
}

TEST(top, a_job_that_has_just_ended_counts_only_for_its_user) {
  const std::vector<service::JobUsage> jobs{
      {.job = 1, .measured = {}, .rates = {{"se1", 0, 0, 0.2}}, .has_ended = true}};
  ck_assert(make_rows(jobs, kDirectory, Grouping::kJob).empty());
  ck_assert_double_eq(make_rows(jobs, kDirectory, Grouping::kUser).at(0).rates.streams, 0.2);
}
