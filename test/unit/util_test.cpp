#include <chrono>
#include <cstdlib>
#include <ctime>

#include "common/util/calendar.hpp"
#include "common/util/text.hpp"
#include "unit.hpp"

using namespace iogate;

TEST(util, times_are_read_as_slurm_writes_them) {
  // The clocks go forward in the night after 2025-03-29T17:00:00.
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  tzset();
  const auto read = [](std::string_view text, Tense tense = Tense::kFuture) {
    const std::optional<WallTime> time = parse_time(text, from_unix(1743264000), tense);
    return time ? local_time(*time) : "";
  };
  ck_assert(read("now+30minutes") == "2025-03-29T17:30:00");
  ck_assert(read("16:00") == "2025-03-30T16:00:00");
  ck_assert(read("18:00", Tense::kPast) == "2025-03-28T18:00:00");
  ck_assert(read("Tomorrow") == "2025-03-30T00:00:00");
  ck_assert(read("2025-04-01T08:00") == "2025-04-01T08:00:00");
  for (const char* wrong : {"", "2025-02-31", "25:00", "now+", "now+3fortnights"})
    ck_assert_msg(read(wrong).empty(), "%s", wrong);
}

TEST(util, durations_have_a_unit_or_a_clock) {
  ck_assert(parse_duration("90") == Seconds(90) && parse_duration("2h") == Seconds(7200));
  ck_assert(parse_duration("1-02:00:05") == Seconds(93605));
  for (const char* wrong : {"", "-5m", "10:30", "1e99d"})
    ck_assert_msg(!parse_duration(wrong), "%s", wrong);
}

TEST(util, printable_keeps_letters_of_any_script_and_no_controls) {
  ck_assert(printable("/vo/données/数据") == "/vo/données/数据");
  ck_assert(printable("a\x1b[2J\xff") == "a?[2J?");
  ck_assert(printable("\xc2\x9b") == "??");
  ck_assert(printable("ééé", 5) == "éé...");
}
