// From measured runs to what the next job of their kind costs.

#include <fmt/format.h>

#include "gate/policy/classify.hpp"
#include "monitor/costs/estimator.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

/// One run. It reads evenly all its life, unless `opening` is set.
struct Work {
  double streams = 1;
  double seconds = 100;
  std::optional<double> declared{};
  bool fails = false;
  bool is_running = false;
  double metadata_part = 0;
  std::optional<double> opening{};
  double later_streams = 0;
  std::uint32_t array = 0;
};

constexpr Work kHeavy{};
constexpr Work kLight{.streams = 0};

struct Site {
  explicit Site(const std::string& lines = "")
      : config(read_config(
            "JobService=ctl1:7700\nStorageName=se1 Default=yes Slots=8 Mount=/se1\n" + lines,
            "iogate.conf")) {}

  void run(int count, std::uint32_t uid, std::string_view name, const Work& work,
           std::string_view comment = "") {
    for (int i = 0; i < count; ++i) {
      now += Seconds(work.is_running ? 0.001 : 1);
      RunRecord record{.id = ++last_id, .has_class = true, .wall = Seconds(work.seconds)};
      record.run = {.kind = {uid, class_of("", {}, name, comment)},
                    .declared = work.declared,
                    .started = now,
                    .has_failed = work.fails};
      record.run.array = work.array;
      if (!work.is_running) record.run.ended = now;
      const double first = work.streams * work.opening.value_or(work.seconds);
      const double all =
          first + work.later_streams * (work.seconds - work.opening.value_or(work.seconds));
      record.uses = {
          {"se1", {.stream_seconds = all, .metadata_seconds = work.metadata_part * all}, first}};
      if (work.opening || work.streams == 0) record.opening = Seconds(work.opening.value_or(0));
      estimator.observe(record, config, now);
    }
  }

  /// An hour later, unless jobs are running.
  Classification classify(std::uint32_t uid, std::string_view name, std::string_view comment = "",
                          std::uint32_t cpus = 1) {
    const Costs costs =
        Costs::decode(estimator.costs(config, now + std::chrono::hours(1))->encode());
    return Classifier(config).classify(comment,
                                       {.name = name, .uid = uid, .cpus = cpus, .costs = &costs});
  }

  /// The source of the weight, and the weight.
  std::string weigh(std::uint32_t uid, std::string_view name, std::string_view comment = "") {
    const Classification job = classify(uid, name, comment);
    return fmt::format("{} {:g}", name_of(job.source), job.demand.weight);
  }

  Config config;
  CostEstimator estimator;
  WallTime now = from_unix(1e9);
  RunId last_id = 0;
};

std::string sample(int number) {
  return fmt::format("{}a{}o{}e{}", "bdlmnrst"[number % 8], "lmnrstvd"[number / 8 % 8],
                     "lmnrstvd"[number / 64 % 8], "lmnrstvd"[number / 512 % 8]);
}

}  // namespace

TEST(costs, a_cost_lasts_once_enough_jobs_have_ended) {
  Site site;
  site.run(2, 1, "skim_1", kHeavy);
  ck_assert(site.estimator.costs(site.config, site.now)
                ->find(0, {1, {"", "", "skim_#"}})
                ->is_provisional);
  ASSERT_TEXT(site.weigh(1, "skim_3"), "default 0");
  site.run(1, 1, "skim_2", kHeavy);
  ASSERT_TEXT(site.weigh(1, "skim_3"), "learned 1");
  ASSERT_TEXT(site.weigh(1, "skim_3", "JobType=\"other\""), "default 0");
  site.run(3, 1, "skim_2", kLight);
  ASSERT_TEXT(site.weigh(1, "skim_3"), "learned 0.5");
  site.run(7, 1, "skim_2", kLight);
  ASSERT_TEXT(site.weigh(1, "skim_3"), "learned 0");
  site.now += site.config.learn.max_age;
  ASSERT_TEXT(site.weigh(1, "skim_3"), "default 0");
}

TEST(costs, running_and_ended_jobs_count_alike) {
  Site site;
  site.run(10, 1, "skim", kLight);
  site.run(4, 1, "skim", {.seconds = 60, .is_running = true});
  ASSERT_TEXT(site.weigh(1, "skim"), "siblings 0.4");
  site.run(20, 1, "skim", {.seconds = 60, .is_running = true});
  ASSERT_TEXT(site.weigh(1, "skim"), "siblings 1");
}

TEST(costs, an_array_that_has_just_begun_is_no_lighter_than_its_class) {
  Site site;
  const auto streams_of = [&site](std::uint32_t array, const char* name) {
    // The array may be revised before its class.
    site.estimator.costs(site.config, site.now);
    return site.estimator.costs(site.config, site.now)->find(array, {1, {"", "", name}})->streams();
  };
  site.run(10, 1, "skim", kHeavy);
  site.run(4, 1, "skim", {.seconds = 1, .is_running = true, .array = 7});
  ck_assert_double_eq_tol(streams_of(7, "skim"), 1, 0.01);
  site.run(4, 1, "skim", {.streams = 0, .seconds = 5, .is_running = true, .array = 8});
  ck_assert_double_eq(streams_of(8, "skim"), 0);
  site.run(10, 1, "fit", kLight);
  site.run(1, 1, "fit", {.seconds = 1, .is_running = true, .array = 9});
  ck_assert_double_eq_tol(streams_of(9, "fit"), 0.2, 0.01);
}

TEST(costs, failed_and_very_short_jobs_erase_nothing) {
  for (const char* name : {"skim", "wrap"}) {
    Site site;
    site.run(3, 1, name, kHeavy);
    site.run(20, 1, name, {.streams = 0, .seconds = 0.1});
    site.run(20, 1, name, {.streams = 0, .seconds = 90, .fails = true});
    site.run(20, 1, name, {.streams = 0, .seconds = 1, .is_running = true});
    ASSERT_TEXT(site.weigh(1, name), "learned 1");
  }
  Site site;
  site.run(3, 1, "fit", kLight);
  site.run(20, 1, "fit", {.seconds = 3, .fails = true});
  ASSERT_TEXT(site.weigh(1, "fit"), "learned 0");
  site.run(3, 1, "cancelled", {.fails = true});
  ASSERT_TEXT(site.weigh(1, "cancelled"), "learned 1");
}

TEST(costs, a_name_that_says_nothing_borrows_nothing_and_yields_at_once) {
  for (const char* name : {"wrap", "submitit", "job_17.sh"}) {
    Site site;
    for (std::uint32_t uid = 1; uid <= 3; ++uid) site.run(10, uid, name, kHeavy);
    ASSERT_TEXT(site.weigh(4, name), "default 0");
    ASSERT_TEXT(site.weigh(1, name), "learned 1");
    site.run(1, 1, name, {.streams = 0, .seconds = 5, .is_running = true});
    ASSERT_TEXT(site.weigh(1, name), "siblings 0");
    site.run(3, 2, name, {.streams = 0, .seconds = 5});
    ASSERT_TEXT(site.weigh(2, name), "learned 0");
  }
}

TEST(costs, a_job_that_has_yet_to_write_does_not_make_its_kind_light) {
  Site site;
  site.run(3, 1, "checkpoint", {.streams = 0, .opening = 0, .later_streams = 0.5});
  site.run(20, 1, "checkpoint", {.streams = 0, .seconds = 40, .is_running = true});
  ASSERT_TEXT(site.weigh(1, "checkpoint"), "siblings 0.5");
}

TEST(costs, reading_at_the_start_is_kept_apart_from_the_mean) {
  Site site;
  site.run(3, 1, "train", {.opening = 2});
  site.run(8, 1, "train", {.seconds = 3, .is_running = true});
  const Demand demand = site.classify(1, "train").demand;
  ck_assert(!demand.io_bound() && demand.can_be_held());
  ck_assert_double_eq_tol(demand.opening.streams + demand.claims.at(0).slots, 1, 1e-6);
  ck_assert_double_eq_tol(demand.opening.seconds, 2, 1e-6);
  site.run(3, 1, "skim", kHeavy);
  ck_assert(!site.classify(1, "skim").demand.has_opening());
}

TEST(costs, the_threshold_for_tags_does_not_apply_to_streams) {
  Site site;
  site.run(3, 1, "skim", kHeavy);
  site.run(3, 1, "logger", {.streams = 0.05});
  const Demand wide = site.classify(1, "skim", "", 64).demand;
  ck_assert(wide.io_bound() && wide.claims.at(0).slots == 1 && wide.streams(wide.claims[0]) == 1);
  ck_assert(!site.classify(1, "logger").demand.can_be_held());
  ck_assert(!site.classify(1, "skim", "IOWeight=0.1", 64).demand.io_bound());
}

TEST(costs, metadata_is_charged_to_its_own_resource_even_beside_a_tag) {
  Site site("ResourceName=mds MetadataOf=se1 Slots=4");
  site.run(3, 1, "untar", {.metadata_part = 0.95});
  const Demand untagged = site.classify(1, "untar").demand;
  ck_assert(untagged.claims.size() == 2 && !untagged.claims[0].io_bound);
  for (const Demand& demand : {untagged, site.classify(1, "untar", "IOWeight=0").demand}) {
    const Claim& claim = demand.claims.back();
    ck_assert(claim.resource == 1 && claim.io_bound && demand.storage == 0);
    ck_assert_double_eq_tol(claim.slots, 0.95, 1e-6);
  }
  Site plain;
  plain.run(3, 1, "untar", {.metadata_part = 0.95});
  ASSERT_TEXT(plain.weigh(1, "untar"), "learned 1");
}

TEST(costs, tags_and_rules_come_first_and_floors_last) {
  Site site("RuleName=a JobName=ruled IOWeight=0.3\nRuleName=b JobName=low MinIOWeight=0.5");
  for (const char* name : {"ruled", "plain"}) site.run(3, 1, name, {.declared = 0});
  site.run(3, 1, "low", kLight);
  ASSERT_TEXT(site.weigh(1, "plain", "IOWeight=0"), "tag 0");
  ASSERT_TEXT(site.weigh(1, "ruled"), "rule 0.3");
  ASSERT_TEXT(site.weigh(1, "low"), "floor 0.5");
  site.config.learn.mode = Learn::kNo;
  ASSERT_TEXT(site.weigh(1, "plain"), "default 0");
}

TEST(costs, only_a_repeated_mistake_is_corrected) {
  Site site("Learn=Correct");
  site.run(3, 1, "modest", {.declared = 0.1});
  site.run(3, 1, "greedy", {.streams = 0, .declared = 1});
  site.run(3, 1, "varied", {.declared = 0});
  site.run(2, 1, "varied", {.streams = 0, .declared = 0});
  ASSERT_TEXT(site.weigh(1, "modest", "IOWeight=0.1"), "learned 1");
  ASSERT_TEXT(site.weigh(1, "modest", "IOWeight=0.8"), "tag 0.8");
  ASSERT_TEXT(site.weigh(2, "modest", "IOWeight=0.1"), "tag 0.1");
  ASSERT_TEXT(site.weigh(1, "greedy", "IOWeight=1"), "learned 0");
  ASSERT_TEXT(site.weigh(1, "varied", "IOWeight=0"), "tag 0");
}

TEST(costs, one_user_cannot_skew_another) {
  Site site;
  site.run(1000, 1, "reco", kHeavy);
  ASSERT_TEXT(site.weigh(9, "reco"), "default 0");
  site.run(3, 2, "reco", kLight);
  site.run(3, 3, "reco", kLight);
  ASSERT_TEXT(site.weigh(9, "reco"), "learned 0");
  site.run(10, 3, "reco", kHeavy);
  ASSERT_TEXT(site.weigh(9, "reco"), "learned 1");
  ASSERT_TEXT(site.weigh(2, "reco"), "learned 0");
}

TEST(costs, a_flood_of_names_pushes_out_only_its_own_user) {
  Site site;
  site.run(3, 1, "skim", kHeavy);
  site.run(3, 2, "merge", kHeavy);
  for (int i = 0; i < static_cast<int>(CostEstimator::kMostClasses) + 20; ++i)
    site.run(1, 2, fmt::format("x{:c}{:c}{:c}", 'a' + i / 676, 'a' + i / 26 % 26, 'a' + i % 26),
             kLight);
  site.config.learn.min_jobs = 1;
  ASSERT_TEXT(site.weigh(2, "xaaa"), "default 0");
  ASSERT_TEXT(site.weigh(2, "merge"), "learned 1");
  ASSERT_TEXT(site.weigh(1, "skim"), "learned 1");
}

TEST(costs, a_stamp_changes_only_with_its_own_cost) {
  Site site;
  const auto stamp = [&] {
    return site.estimator.costs(site.config, site.now)->stamp(1, cost_key({1, {"", "", "skim"}}));
  };
  site.run(3, 1, "skim", kHeavy);
  const std::uint64_t first = stamp();
  site.run(1, 1, "skim", {.streams = 0.97});
  site.run(3, 1, "merge", kHeavy);
  ck_assert(stamp() == first);
  site.run(10, 1, "skim", {.streams = 0.5});
  ck_assert(stamp() != first);
}

TEST(costs, many_names_that_differ_in_a_word_are_a_family) {
  Site site;
  site.run(3, 1, "align_report", kLight);
  for (int i = 0; i < 7; ++i) site.run(1, 1, "align_" + sample(i), kHeavy);
  ASSERT_TEXT(site.weigh(1, "align_liver"), "default 0");
  for (int i = 7; i < 200; ++i) site.run(1, 1, "align_" + sample(i), kHeavy);
  for (int i = 0; i < 8; ++i) site.run(1, 1, sample(i) + ".sort.sh", kHeavy);
  ASSERT_TEXT(site.weigh(1, "align_liver"), "learned 1");
  ASSERT_TEXT(site.weigh(1, "liver.sort.sh"), "learned 1");
  ASSERT_TEXT(site.weigh(1, "align_report"), "learned 0");
  ASSERT_TEXT(site.weigh(1, "call_liver"), "default 0");
  ASSERT_TEXT(site.weigh(2, "align_liver"), "default 0");
}

TEST(costs, steps_with_similar_names_are_no_family) {
  Site site;
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 20; ++i) site.run(1, 1, "pipe_" + sample(i), i % 2 == 0 ? kHeavy : kLight);
    ASSERT_TEXT(site.weigh(1, "pipe_new"), "default 0");
  }
  ASSERT_TEXT(site.weigh(1, "pipe_" + sample(0)), "learned 1");
  for (int i = 0; i < 40; ++i) site.run(1, 1, sample(i) + ".sh", kHeavy);
  ASSERT_TEXT(site.weigh(1, "simulate.sh"), "default 0");
}

TEST(costs, bad_settings_are_refused) {
  for (const auto& [lines, cause] :
       {std::pair{"Learn=maybe", "untagged"},
        {"LearnMinJobs=11", "LearnMinJobs"},
        {"RecordSize=10k", "at least 1M"},
        {"ResourceName=mds Slots=4", "MetadataOf"},
        {"ResourceName=mds Slots=4 MetadataOf=mds", "no storage element"},
        {"ResourceName=a Slots=4 MetadataOf=se1\nResourceName=b Slots=4 MetadataOf=SE1",
         "a has the metadata"}}) {
    ASSERT_CONTAINS(unit::error_of([text = lines] { return Site(text); }), cause);
  }
}
