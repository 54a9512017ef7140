// Questions to the record: who used the storage at some time, and the receipts of jobs.

#include <fmt/format.h>

#include <random>

#include "common/util/file.hpp"
#include "folder.hpp"
#include "monitor/jobs/quotas.hpp"
#include "monitor/record/questions.hpp"
#include "monitor/record/receipt_query.hpp"
#include "monitor/record/use_query.hpp"
#include "tools/slurm/ask_record.hpp"
#include "tools/slurm/receipt.hpp"
#include "tools/top/output.hpp"
#include "tools/top/past.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

constexpr double kHour = 3600;
constexpr std::uint32_t kAnn = 70001;
constexpr std::uint32_t kBob = 70002;

/// Seconds after a full hour of some past day.
WallTime at(double seconds) { return from_unix(1'700'002'800 + seconds); }

/// Each stream reads 1 MB in 10 requests a second.
struct Job {
  std::uint32_t uid = kAnn;
  double start = 0;
  double end = 0;
  double streams = 1;
  std::string storage = "se1";
  Run facts{};
  bool goes_on = false;
  /// In this part of its life it has `burst` streams more.
  double burst_start = 0;
  double burst_end = 0;
  double burst = 0;

  double stream_seconds(double since, double until) const {
    const auto within = [&](double from, double to) {
      return std::max(std::min(to, until) - std::max(from, since), 0.0);
    };
    return streams * within(start, end) + burst * within(burst_start, burst_end);
  }
};

struct Site {
  Site() { config.state_dir = folder.path; }

  /// Its number is one more than the last job's, unless it has one.
  void add(const Job& job) {
    SavedRun saved{{.id = ++last_id, .run = job.facts, .wall = Seconds(job.end - job.start)}};
    Run& run = saved.record.run;
    if (run.job == 0) run.job = static_cast<std::uint32_t>(last_id);
    run.kind = {job.uid, {"", "", "skim"}};
    if (run.account.empty()) run.account = fmt::format("account{}", job.uid % 2);
    run.started = at(job.start);
    if (job.goes_on) saved.steps = {{{0, "n1", 0}, {.heard = at(job.end)}}};
    if (!job.goes_on) run.ended = at(job.end);
    if (job.streams > 0) saved.record.uses = {{job.storage}};
    for (auto minute = static_cast<std::int64_t>(job.start / 60);
         job.streams > 0 && 60.0 * static_cast<double>(minute) < job.end; ++minute) {
      const double began = 60.0 * static_cast<double>(minute);
      const double seconds = job.stream_seconds(began, began + 60);
      const Amounts added{1e6 * seconds, 0, 10 * seconds, seconds};
      saved.minutes[{std::llround(unix_seconds(at(began)) / 60), job.storage}] = added;
      saved.record.uses.front().total.add(added);
    }
    record.write({saved}, {});
  }

  void age_to(double seconds) {
    while (record.trim({1e9, std::chrono::days(30)}, at(seconds))) {
    }
  }

  Json top(double since, double until, top::Grouping by = top::Grouping::kJob) const {
    return to_json(top::look_back(config, {at(since), at(until), by}), by);
  }

  Json ask(std::string_view question, const Asker& asker = {}) const {
    return answer_question(config, Json::parse(question), asker);
  }

  unit::Folder folder;
  Config config;
  JobRecord record{record_path(folder.path), sql::Database::Access::kWrite};
  RunId last_id = 0;
};

std::string column(const Json& rows, std::string_view key) {
  Json cells = Json::array();
  for (const Json& row : rows.items()) cells.push(row[key]);
  std::string text = cells.dump();
  std::erase(text, ' ');
  return text;
}

double figure(const Json& json, std::string_view key) { return json[key].number().value_or(-1); }

/// Over 30 hours, on two SEs. Some are so light that they go straight into their hours.
std::vector<Job> random_jobs(std::mt19937& random) {
  std::vector<Job> jobs;
  for (int count = 0; count < 150; ++count) {
    const auto start = static_cast<double>(random() % 100'000);
    jobs.push_back({.uid = kAnn + static_cast<std::uint32_t>(random() % 5),
                    .start = start,
                    .end = start + 1 + static_cast<double>(random() % 8000),
                    .streams = count % 10 == 0 ? 0.005 : static_cast<double>(1 + random() % 8),
                    .storage = count % 3 == 0 ? "se2" : "se1"});
  }
  return jobs;
}

/// For a job of 100 s with those members.
std::string advice_for(std::string_view members) {
  Json report = Json::object();
  add_receipt(Json::parse(fmt::format(R"({{"measured_seconds": 100, "cpus": 1, {}}})", members)),
              report);
  return report["advice"].text().value_or("");
}

}  // namespace

TEST(look_back, a_moment_shows_the_jobs_that_ran_then_at_their_own_rates) {
  Site site;
  site.add({.start = 5, .end = 20, .streams = 2, .facts = {.name = "a\x1b[2Jb", .cpus = 4}});
  site.add({.uid = kBob, .start = 15, .end = 200, .streams = 3, .facts = {.array = 2, .task = 7}});
  site.add({.start = 0, .end = 200, .streams = 0});
  ASSERT_TEXT(column(site.top(10, 11)["jobs"], "job_id"), R"(["1"])");
  ASSERT_TEXT(column(site.top(30, 31)["jobs"], "job_id"), R"(["2_7"])");
  const Json both = site.top(17, 18);
  ASSERT_TEXT(column(both["jobs"], "read_bytes_per_second"), "[3000000,2000000]");
  ASSERT_TEXT(column(both["jobs"], "measured_weight"), "[1.0,0.5]");
  ASSERT_TEXT(column(both["jobs"], "wait_share"), "[null,null]");
  ASSERT_CONTAINS(site.top(300, 301)["notes"].dump(), "no use of any SE");
  const top::View view = top::look_back(site.config, {at(10), at(11)});
  ASSERT_CONTAINS(table(view.rows, top::Grouping::kJob), "a?[2Jb\n");
}

TEST(look_back, a_span_has_the_means_of_each_user_and_account) {
  Site site;
  for (const double start : {0, 50}) site.add({.start = start, .end = start + 50, .streams = 2});
  site.add({.uid = kBob, .start = 50, .end = 400, .facts = {.lost = {.paused = Seconds(9)}}});
  const Json users = site.top(0, 100, top::Grouping::kUser)["users"];
  ASSERT_TEXT(column(users, "user"), R"(["70001","70002"])");
  ASSERT_TEXT(column(users, "jobs"), "[2,1]");
  ASSERT_TEXT(column(users, "streams"), "[2.0,0.5]");
  ASSERT_TEXT(column(users, "paused_seconds"), "[0.0,9.0]");
  ASSERT_TEXT(column(site.top(0, 400, top::Grouping::kAccount)["accounts"], "account"),
              R"(["account0","account1"])");
}

TEST(look_back, a_running_job_has_its_rate_in_a_minute_that_is_not_over) {
  Site site;
  site.add({.start = 0, .end = 70, .streams = 4, .goes_on = true});
  ASSERT_TEXT(column(site.top(65, 66)["jobs"], "streams"), "[4.0]");
}

TEST(look_back, an_earlier_day_is_answered_from_its_hours_and_says_so) {
  Site site;
  site.add({.start = 600, .end = 1800, .streams = 2});
  site.age_to(24.4 * kHour);
  ASSERT_TEXT(column(site.top(700, 701)["jobs"], "streams"), "[2.0]");
  site.age_to(26 * kHour);
  const Json answer = site.top(700, 701);
  ASSERT_TEXT(column(answer["jobs"], "streams"), "[2.0]");
  ASSERT_CONTAINS(answer["notes"].dump(), "by the hour");
  ck_assert(site.top(1900, 1901)["jobs"].items().empty());
  site.age_to(31 * 24 * kHour);
  ck_assert(site.record.database().number("SELECT count(*) FROM sums") == 0);
}

TEST(look_back, the_sums_and_the_search_agree_with_what_the_jobs_did) {
  std::mt19937 random(1);
  Site site;
  const std::vector<Job> jobs = random_jobs(random);
  for (const Job& job : jobs) site.add(job);
  site.age_to(32 * kHour);
  for (int round = 0; round < 60; ++round) {
    const double step = std::array{1, 60, 3600}.at(round % 3);
    const double since = step * std::floor(static_cast<double>(random() % 100'000) / step);
    const double until =
        since +
        step *
            std::ceil(static_cast<double>(1 + random() % (round % 2 == 0 ? 5000 : 80'000)) / step);
    std::map<std::uint32_t, std::pair<int, double>> truth;
    double heaviest = 0;
    for (const Job& job : jobs) {
      const double seconds = job.storage == "se1" ? job.stream_seconds(since, until) : 0;
      if (seconds == 0) continue;
      ++truth[job.uid].first;
      truth[job.uid].second += seconds;
      heaviest = std::max(heaviest, seconds);
    }
    for (const int few_periods : {1'000'000, 0}) {
      const UseScope scope{at(since), at(until), "SE1", std::nullopt, few_periods};
      const UseList users = list_use(site.record, scope, UseBy::kUser, 100);
      ck_assert_uint_eq(users.rows.size(), truth.size());
      for (const UseRow& row : users.rows) {
        ck_assert(users.is_summed == (few_periods == 0));
        ck_assert_int_eq(row.jobs, truth.at(row.uid).first);
        ck_assert_double_eq_tol(row.used.stream_seconds, truth.at(row.uid).second, 0.1);
      }
      for (const UseRow& row : list_use(site.record, scope, UseBy::kJob, 1).rows)
        ck_assert_double_eq_tol(row.used.stream_seconds, heaviest, 0.1);
    }
  }
}

TEST(look_back, the_search_finds_a_short_job_and_a_long_jobs_burst_among_many) {
  Site site;
  for (int count = 0; count < 300; ++count) site.add({.start = 0, .end = 3 * kHour, .streams = 2});
  site.add({.uid = kBob,
            .start = 0,
            .end = 5 * kHour,
            .streams = 0.1,
            .burst_start = kHour,
            .burst_end = 1.25 * kHour,
            .burst = 12});
  site.add({.uid = kBob, .start = kHour + 1, .end = kHour + 61, .streams = 400});
  UseScope scope{.since = at(kHour), .until = at(2 * kHour), .few_periods = 0};
  const UseList list = list_use(site.record, scope, UseBy::kJob, 1000);
  ck_assert(list.is_cut && list.rows.size() == 100);
  ck_assert(list.rows[0].job == 302 && list.rows[1].job == 301);
  ck_assert_double_eq_tol(list.rows[1].used.stream_seconds, 360 + 900 * 12, 0.1);
  scope.uid = kBob;
  ck_assert_uint_eq(list_use(site.record, scope, UseBy::kJob, 1000).rows.size(), 2);
}

TEST(look_back, streams_by_user_name_the_heaviest_and_add_up_the_others) {
  Site site;
  site.add({.start = 0, .end = 120, .streams = 1});
  site.add({.uid = kBob, .start = 60, .end = 180, .streams = 6});
  site.add({.uid = kBob + 1, .start = 0, .end = 60, .streams = 1});
  site.add({.uid = kBob + 2, .start = 0, .end = 240, .streams = 50, .storage = "se2"});
  const UseByUser use = use_by_user(site.config, {"se1", at(0), at(240), 4, 2});
  ck_assert(use.users.size() == 2 && use.users[0].uid == kBob && !use.only_own);
  ck_assert(use.users[0].streams == (std::vector<double>{0, 6, 6, 0}));
  ck_assert(use.users[1].stream_seconds == 120);
  ck_assert(use.others.streams == (std::vector<double>{1, 0, 0, 0}));
  const auto series = [&](int few_periods) {
    return streams_by_user(site.record, {at(0), at(240), "se1", std::nullopt, few_periods}, {4, 2})
        .dump();
  };
  ASSERT_TEXT(series(0), series(1000));
}

TEST(look_back, private_data_keeps_every_answer_to_the_askers_jobs) {
  Site site;
  site.add({.start = 0, .end = 100});
  site.add({.uid = kBob, .start = 0, .end = 100, .facts = {.name = "secret"}});
  const std::string times =
      fmt::format(R"("since": {:.0f}, "until": {:.0f})", unix_seconds(at(0)), unix_seconds(at(99)));
  for (const std::string& question :
       {R"({"ask": "use", "by": "job", )" + times + '}',
        R"({"ask": "use", "by": "user", )" + times + '}',
        R"({"ask": "streams", "parts": 1, "most": 5, )" + times + '}',
        std::string(R"({"ask": "receipt", "job": 2, "uid": 70002})")}) {
    ASSERT_CONTAINS(site.ask(question, {kAnn, false}).dump(), "70002");
    ASSERT_CONTAINS(site.ask(question, {kBob, true}).dump(), "70002");
    ASSERT_CONTAINS(site.ask(question, {std::nullopt, true}).dump(), "70002");
    const Json hidden = site.ask(question, {kAnn, true});
    ck_assert(hidden["only_own"].is_true() && hidden.dump().find("70002") == std::string::npos);
  }
  ASSERT_TEXT(column(site.ask(R"({"ask": "audit", "jobs": true})", {kAnn, false})["jobs"], "job"),
              "[1]");
  ASSERT_CONTAINS(unit::error_of([&] {
                    site.ask(R"({"ask": "audit", "uid": 70002})", {kAnn, false});
                  }),
                  "other users' jobs");
}

TEST(look_back, a_bad_or_slow_question_is_refused) {
  Site site;
  site.add({.start = 0, .end = 20 * kHour});
  const auto refusal = [&](std::string_view question) {
    return unit::error_of([&] { site.ask(question); });
  };
  ASSERT_CONTAINS(refusal("[]"), "does not answer");
  ASSERT_CONTAINS(refusal(R"({"ask": "use", "by": "node", "since": 1, "until": 2})"), "no rows by");
  ASSERT_CONTAINS(refusal(R"({"ask": "use", "by": "job", "since": 2, "until": 1})"), "end after");
  ASSERT_CONTAINS(refusal(R"({"ask": "use", "by": "job", "since": 2, "until": 1e300})"),
                  "end after");
  ASSERT_CONTAINS(refusal(R"({"ask": "streams", "parts": 1e9, "since": 1, "until": 2})"),
                  "from 1 to");
  constexpr std::string_view kAll = R"({"ask": "use", "by": "job", "since": 0, "until": 1e11})";
  ck_assert_uint_eq(site.ask(kAll)["rows"].items().size(), 1);
  ASSERT_CONTAINS(unit::error_of([&] { site.ask(kAll, {.time_limit = Seconds(0)}); }), "too long");
}

TEST(look_back, a_reader_does_not_delay_the_writer) {
  Site site;
  site.add({.start = 0, .end = 60});
  JobRecord reader(record_path(site.folder.path), sql::Database::Access::kRead);
  reader.database().transaction([&] {
    const auto count = [&] {
      return list_use(reader, {at(0), at(60)}, UseBy::kJob, 9).rows.size();
    };
    ck_assert_uint_eq(count(), 1);
    site.add({.start = 0, .end = 60});
    ck_assert_uint_eq(count(), 1);
  });
  ck_assert_uint_eq(site.top(0, 60)["jobs"].items().size(), 2);
}

TEST(look_back, users_take_turns_at_the_record_and_one_cannot_queue_without_end) {
  service::UserTurns turns;
  std::string order;
  for (const char user : {'a', 'a', 'a', 'b', 'c', 'b'})
    turns.add(user, [&order, user] { order += user; });
  ck_assert_str_eq(order.c_str(), "a");
  for (int count = 0; count < 6; ++count) turns.done();
  ck_assert_str_eq(order.c_str(), "abcaba");
  for (std::size_t count = 0; count <= service::UserTurns::kWaitingPerUser; ++count)
    turns.add(1, [] {});
  ASSERT_CONTAINS(unit::error_of([&] { turns.add(1, [] {}); }), "too many questions");
  ASSERT_TEXT(unit::error_of([&] { turns.add(2, [] {}); }), "(no exception)");
}

TEST(look_back, an_audit_adds_up_the_pauses_of_all_jobs) {
  Site site;
  for (int count = 0; count < 24; ++count)
    site.add({.start = 0, .end = 60, .facts = {.lost = {.paused = Seconds(2)}}});
  const Json row = site.ask(R"({"ask": "audit", "top": 1})")["top_consumers"].items().at(0);
  ck_assert(figure(row, "jobs") == 24 && figure(row, "paused_seconds") == 48);
  ck_assert(figure(row, "read_bytes") == 24 * 60e6);
}

TEST(receipt, an_array_is_the_sum_of_its_tasks_and_a_job_of_its_runs) {
  Site site;
  const Run held{
      .array = 40, .held = Seconds(5), .lost = {.waited = Seconds(1)}, .given = Seconds(60)};
  for (const auto& [job, task] : {std::pair{41U, 0U}, {42U, 1U}, {42U, 1U}, {40U, 2U}}) {
    Run facts = held;
    std::tie(facts.job, facts.task) = std::pair(job, task);
    site.add({.start = 0, .end = 10, .storage = task == 2 ? "se2" : "se1", .facts = facts});
  }
  const Json array = fetch_receipt(site.config, "40", std::nullopt);
  ck_assert(figure(array, "tasks") == 3 && figure(array, "runs") == 4);
  ck_assert(figure(array, "held_seconds") == 20 && figure(array, "waited_seconds") == 4);
  ck_assert(figure(array, "time_given_back_seconds") == 240);
  ASSERT_TEXT(column(array["usage"], "storage"), R"(["se1","se2"])");
  ASSERT_TEXT(column(array["usage"], "stream_seconds"), "[30.0,10.0]");
  ASSERT_CONTAINS(receipt_text(array),
                  "in 4 runs\n  on se1: read 30 MB and wrote 0 bytes, in 300 requests\n");
  for (const char* id : {"40_1", "42", "41+1"}) {
    const Json task = fetch_receipt(site.config, id, std::nullopt);
    ck_assert(task["tasks"].is_null() && figure(task, "runs") == 2);
  }
  ck_assert(figure(fetch_receipt(site.config, "40_2", std::nullopt), "runs") == 1);
  for (const char* id : {"43", "40_3", "40_", "_", "0", "99999999999", "40_99999999999"})
    ck_assert_msg(fetch_receipt(site.config, id, std::nullopt).is_null(), "%s", id);
}

TEST(receipt, a_number_that_slurm_has_used_again_means_the_newer_job) {
  Site site;
  site.add({.start = 0, .end = 10, .facts = {.job = 9}});
  site.add({.uid = kBob, .start = 100, .end = 130, .streams = 0, .facts = {.job = 9}});
  const Json newer = read_receipt(site.record, {9});
  ck_assert(figure(newer, "uid") == kBob && figure(newer, "runs") == 1 &&
            !is_measured_reader(newer));
  ASSERT_CONTAINS(receipt_text(newer), "used no SE\n  iogate has not held or slowed it\n");
  ck_assert(is_measured_reader(read_receipt(site.record, {.job = 9, .uid = kAnn})));
}

TEST(receipt, advice_names_the_cause_that_took_most_time_and_is_silent_without_one) {
  const auto use = [](double bytes, double requests, double seconds, double metadata) {
    return fmt::format(R"("usage": [{{"storage": "se1", "io_bytes": {}, "requests": {},
                          "stream_seconds": {}, "metadata_seconds": {}}}])",
                       bytes, requests, seconds, metadata);
  };
  const std::string reader = use(1e9, 1000, 90, 1);
  ASSERT_TEXT(advice_for(reader), "");
  ASSERT_TEXT(advice_for(use(1e3, 1000, 5, 5)), "");
  ASSERT_TEXT(advice_for(use(1e12, 1e6, 3200, 200)), "");
  ASSERT_CONTAINS(advice_for(use(1e6, 1e5, 90, 80)),
                  "Most of its time went into look-ups of small files on se1");
  ASSERT_CONTAINS(advice_for(use(4e6, 1000, 30, 0)),
                  "Much of its time went into requests of only about 4 kB");
  ASSERT_CONTAINS(advice_for(reader + R"(, "waited_seconds": 40)"), "transfer slots for 40%");
  ASSERT_CONTAINS(advice_for(use(0, 1e5, 30, 30) + R"(, "paused_seconds": 70)"),
                  "paused it for 70%");
  ASSERT_CONTAINS(advice_for(reader + R"(, "declared_weight": 0)"), "measured at 0.90");
  ASSERT_TEXT(advice_for(R"("declared_weight": 1)"), "");
  ASSERT_CONTAINS(advice_for(R"("declared_weight": 1, "held_seconds": 50)"), "held less");
}
