#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/file.hpp"
#include "gate/policy/classify.hpp"
#include "monitor/usage/learned.hpp"
#include "monitor/usage/store_file.hpp"
#include "tools/audit/audit.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

Measurement used(double wall, double cpu, double bytes, double wait = 0) {
  return {Seconds(wall),
          {cpu, Evidence::kCgroup},
          {bytes, Evidence::kSockets},
          {wait, Evidence::kSamples}};
}

Measurement on_storage(Measurement measurement, double bytes, double stream_seconds) {
  measurement.storage = StorageUse{bytes, stream_seconds};
  return measurement;
}

const Measurement kHeavy = used(100, 1, 10e9);
const Measurement kLight = used(100, 100, 1e6);

double weight_of(const Measurement& measurement, std::uint32_t cpus = 1) {
  return measured_weight({1, {}, {}, cpus, std::nullopt, measurement}, Config{});
}

UserClass key_of(std::uint32_t uid, std::string_view name) {
  return {uid, class_of("atlas", {}, name, "")};
}

struct Cluster {
  Config config;
  UsageStore store;
  std::uint32_t next_id = 1;

  explicit Cluster(const std::string& lines = "")
      : config(read_config("StorageName=se1 Default=yes Slots=8\n" + lines, "iogate.conf")) {}

  void run(int count, std::uint32_t uid, std::string_view name, const Measurement& measurement,
           std::optional<double> declared = std::nullopt) {
    for (int i = 0; i < count; ++i, ++next_id) {
      const WallTime time = from_unix(next_id);
      store.add(key_of(uid, name), {next_id, time, time, 1, declared, measurement}, true);
    }
  }

  /// The source of the weight, and the weight.
  std::string weigh(std::uint32_t uid, std::string_view name, std::string_view comment = "") const {
    const LearnedWeights learned(store, config);
    const Classification job = Classifier(config).classify(
        comment, {.account = "atlas", .name = name, .uid = uid, .learned = &learned});
    return fmt::format("{} {:g}", name_of(job.source), job.demand.weight);
  }

  std::uint64_t stamp(std::string_view name) const {
    return LearnedWeights(store, config).stamp(name, "");
  }
};

}  // namespace

TEST(usage, weights_follow_time_and_traffic) {
  ck_assert_double_gt(weight_of(kHeavy), 0.99);
  ck_assert_double_lt(weight_of(kLight), 0.001);
  // Asleep, even in uninterruptible sleep.
  ck_assert_double_lt(weight_of(used(100, 0.01, 1e5, 100)), 0.002);
  // Slow storage: little traffic, but the job waits for it.
  ck_assert_double_eq_tol(weight_of(used(100, 30, 200e6, 70)), 0.7, 1e-9);
  // The same traffic for eight cores is 250 kB/s each.
  ck_assert_double_eq_tol(weight_of(used(100, 30, 200e6, 70), 8), 0.25, 1e-9);
  ck_assert_double_eq_tol(weight_of(used(100, 50, 2.5e9)), 0.5, 1e-9);
  ck_assert_double_eq(weight_of(used(0, 0, 0)), 0);
}

TEST(usage, streams_decide_the_weight_whatever_the_bytes) {
  ck_assert_double_eq(weight_of(on_storage(kHeavy, 10e9, 100)), 1);
  ck_assert_double_eq(weight_of(on_storage(used(100, 0.1, 1e4), 1e4, 100)), 1);
  ck_assert_double_eq(weight_of(on_storage(kHeavy, 0, 0)), 0);
  ck_assert_double_eq(weight_of(on_storage(kHeavy, 10e9, 200), 8), 0.25);
  ck_assert_double_eq(weight_of(on_storage(kHeavy, 10e9, 400)), 1);
  ck_assert_double_eq(weight_of(on_storage(used(0, 0, 0), 0, 0)), 0);
}

TEST(usage, reports_with_and_without_streams_are_both_version_one) {
  const std::string released =
      "#iogate-usage\n"
      R"({"version": 1, "batch": true, "wall_seconds": 100, "cpu_seconds": 50, "io_bytes": 2.5e9,
          "io_wait_seconds": 0, "evidence": {"cpu": "cgroup", "bytes": "sockets"}})";
  const Measurement old = decode_report(released).used;
  ck_assert(!old.storage);
  ck_assert_double_eq_tol(weight_of(old), 0.5, 1e-9);

  const std::string text = encode_report({on_storage(kLight, 5, 30), true});
  ck_assert(Json::parse(text.substr(text.find('{')))["version"].number() == 1);
  Measurement sum = decode_report(text).used;
  sum.add(sum);
  ck_assert_double_eq(weight_of(measurement_from(to_json(sum))), 0.6);
  // The streams of some of a job's nodes would understate it.
  sum.add(old);
  ck_assert(!sum.storage);
  const std::string negative = encode_report({on_storage(kLight, 5, -1), true});
  ASSERT_CONTAINS(unit::error_of([&] { decode_report(negative); }), "stream_seconds");
}

TEST(usage, reports_survive_the_trip_and_bad_ones_are_refused) {
  const std::string text = encode_report({used(3, 2, 1e12, 0.5), true});
  ck_assert(is_report(text) && !is_report("#!/bin/sh\n"));
  ASSERT_TEXT(encode_report(decode_report(text)), text.c_str());
  ck_assert(decode_report(text).batch);
  const auto refusal = [](const std::string& report) {
    return unit::error_of([&] { decode_report(report); });
  };
  ASSERT_CONTAINS(refusal(encode_report({used(3, -2, 1), false})), "cpu_seconds");
  ASSERT_CONTAINS(refusal(encode_report({used(3, 2, 1e300), false})), "io_bytes");
  ASSERT_CONTAINS(refusal(text + std::string(5000, ' ')), "limit of 4096");
  ASSERT_CONTAINS(refusal("#iogate-usage\n{\"version\": 2}"), "version");
}

TEST(usage, serial_numbers_do_not_split_a_class) {
  ASSERT_TEXT(class_name("reco_7", ""), "reco_#");
  ASSERT_TEXT(class_name("run2024-15.sh", ""), "run#-#.sh");
  ASSERT_TEXT(class_name("step2", ""), "step2");
  ASSERT_TEXT(class_name("12", ""), "#");
  ASSERT_TEXT(class_name("", ""), "");
  const std::string base(5000, 'x');
  ck_assert_uint_lt(class_name(base, "").size(), 80);
  ck_assert(class_name(base + "a", "") != class_name(base + "b", ""));
  ck_assert(class_name("\033[2J", "").find('\033') == std::string::npos);
  ASSERT_TEXT(class_of("cms", read_tag("VirtualOrganisation=\"atlas\""), "x", "").vo, "cms");
}

TEST(usage, a_weight_is_learned_from_enough_long_jobs) {
  Cluster cluster;
  cluster.run(2, 1, "skim_1", kHeavy);
  cluster.run(5, 1, "skim_2", used(0.5, 0.5, 0));
  ASSERT_TEXT(cluster.weigh(1, "skim_3"), "default 0");
  cluster.run(1, 1, "skim_2", kHeavy);
  ASSERT_TEXT(cluster.weigh(1, "skim_3"), "learned 1");
  ASSERT_TEXT(cluster.weigh(1, "skim_3", "JobType=\"other\""), "default 0");
  cluster.run(5, 1, "skim_2", kLight);
  ASSERT_TEXT(cluster.weigh(1, "skim_3"), "learned 0");
}

TEST(usage, tags_and_rules_come_first_and_floors_last) {
  Cluster cluster("RuleName=a JobName=ruled IOWeight=0.3\nRuleName=b JobName=low MinIOWeight=0.5");
  for (const char* name : {"ruled", "plain"}) cluster.run(3, 1, name, kHeavy, 0);
  cluster.run(3, 1, "low", kLight);
  ASSERT_TEXT(cluster.weigh(1, "plain", "IOWeight=0"), "tag 0");
  ASSERT_TEXT(cluster.weigh(1, "ruled"), "rule 0.3");
  ASSERT_TEXT(cluster.weigh(1, "low"), "floor 0.5");
  cluster.config.learn.mode = Learn::kNo;
  ASSERT_TEXT(cluster.weigh(1, "plain"), "default 0");
}

TEST(usage, only_a_repeated_mistake_is_corrected) {
  Cluster cluster("Learn=Correct");
  cluster.run(3, 1, "modest", kHeavy, 0.1);
  cluster.run(3, 1, "greedy", kLight, 1);
  cluster.run(3, 1, "varied", kHeavy, 0);
  cluster.run(2, 1, "varied", kLight, 0);
  ASSERT_TEXT(cluster.weigh(1, "modest", "IOWeight=0.1"), "learned 1");
  ASSERT_TEXT(cluster.weigh(1, "modest", "IOWeight=0.8"), "tag 0.8");
  ASSERT_TEXT(cluster.weigh(2, "modest", "IOWeight=0.1"), "tag 0.1");
  ASSERT_TEXT(cluster.weigh(1, "greedy", "IOWeight=1"), "learned 0");
  ASSERT_TEXT(cluster.weigh(1, "varied", "IOWeight=0"), "tag 0");
}

TEST(usage, one_user_cannot_skew_another) {
  Cluster cluster;
  cluster.run(1000, 1, "reco", kHeavy);
  ASSERT_TEXT(cluster.weigh(9, "reco"), "default 0");
  cluster.run(3, 2, "reco", kLight);
  ASSERT_TEXT(cluster.weigh(2, "reco"), "learned 0");
  cluster.run(3, 3, "reco", kLight);
  ASSERT_TEXT(cluster.weigh(9, "reco"), "learned 0");
  cluster.run(10, 3, "reco", kHeavy);
  ASSERT_TEXT(cluster.weigh(9, "reco"), "learned 1");
  ASSERT_TEXT(cluster.weigh(2, "reco"), "learned 0");
}

TEST(usage, a_flood_of_names_pushes_out_only_its_own_user) {
  Cluster cluster;
  cluster.run(3, 1, "skim", kHeavy);
  for (std::size_t i = 0; i < UsageStore::kMaxClasses + 20; ++i) {
    cluster.run(1, 2, fmt::format("a{}b{}", i / 50, i % 50), kLight);
  }
  ck_assert_uint_eq(cluster.store.classes().size(), UsageStore::kMaxClasses);
  ck_assert(!cluster.store.classes().contains(key_of(2, "a0b0")));
  ASSERT_TEXT(cluster.weigh(1, "skim"), "learned 1");
}

TEST(usage, stamps_change_only_with_the_weights_of_their_name) {
  Cluster cluster;
  cluster.run(3, 1, "simulate", kLight);
  ck_assert(LearnedWeights(cluster.store, cluster.config).empty());
  cluster.run(3, 1, "skim_1", kHeavy);
  const std::uint64_t stamp = cluster.stamp("skim_2");
  ck_assert(stamp != 0 && cluster.stamp("simulate") == 0);
  cluster.run(1, 1, "skim_1", kHeavy);
  cluster.run(3, 1, "merge", kHeavy);
  ck_assert(cluster.stamp("skim_2") == stamp);
  cluster.run(10, 1, "skim_1", used(100, 50, 2.5e9));
  ck_assert(cluster.stamp("skim_2") != stamp);
}

TEST(usage, steps_add_up_in_any_order_and_across_a_restart) {
  const UserClass key = key_of(1, "steps");
  const auto step = [](double started, double wall) {
    return MeasuredJob{7, from_unix(started), from_unix(50), 1, 0.5, used(wall, 1, 10)};
  };
  UsageStore store;
  store.add(key, step(1, 5), false);
  ck_assert(store.classes().empty());
  store = UsageStore::decode(store.encode());
  store.add(key, step(1, 20), true);
  store.add(key, step(1, 5), false);
  store.add(key, step(30, 9), true);
  const History& history = store.classes().at(key);
  ck_assert_uint_eq(history.total_jobs, 2);
  ck_assert_double_eq(history.total_bytes, 40);
  ck_assert_double_eq(history.jobs[0].used.io_bytes.value, 30);
  ck_assert_double_eq(history.jobs[0].used.wall.count(), 20);
  ASSERT_TEXT(UsageStore::decode(store.encode()).encode(), store.encode());
  ck_assert(!store.forget_before(from_unix(50)));
  ck_assert(store.forget_before(from_unix(51)) && store.classes().empty());
}

TEST(usage, the_file_is_private_and_a_bad_one_is_named) {
  std::string folder = "/tmp/iogate-usage.XXXXXX";
  const std::string path = usage_path(mkdtemp(folder.data()));
  Cluster cluster;
  cluster.run(1, 1, "skim", kHeavy);
  StoreFile file;
  ck_assert(!file.follow(path) && file.load().classes().empty());
  file.save(cluster.store);
  struct stat saved {};
  ck_assert(stat(path.c_str(), &saved) == 0 && (saved.st_mode & S_IRWXO) == 0);
  ck_assert(!file.follow(path) && file.load().classes().size() == 1);
  for (const char* text : {"{\"version\": 2, \"classes\": []}", "{\"version\": 1}", "{\"ver", "",
                           R"({"version": 1, "classes": [{"jobs": []}]})"}) {
    replace_file(path, text, 0600);
    ck_assert(file.follow(path));
    ASSERT_CONTAINS(unit::error_of([&] { file.load(); }), path.c_str());
  }
  ASSERT_CONTAINS(file.set_aside(), path + ".bad");
  ck_assert(unlink((path + ".bad").c_str()) == 0 && rmdir(folder.c_str()) == 0);
}

TEST(usage, the_audit_compares_with_the_tags_and_ranks_by_bytes) {
  Cluster cluster("Learn=correct");
  cluster.run(3, 70001, "simulate", kLight, 0);
  cluster.run(12, 70002, "skim", kHeavy, 0.1);
  const Json report = audit(cluster.store, cluster.config, {std::nullopt, 1, false});
  const std::vector<Json> classes = report["classes"].items();
  ASSERT_TEXT(classes.at(0)["tags"].text().value_or(""), "too_low");
  ASSERT_TEXT(classes.at(1)["tags"].text().value_or(""), "right");
  ck_assert_uint_eq(report["top_consumers"].items().size(), 1);
  ASSERT_CONTAINS(
      audit_text(report),
      "USER   VO     TYPE  NAME  JOBS   IO_GB  CPU_H  DECLARED  MEASURED  LEARNED  PAUSED_S\n"
      "70002  atlas  -     skim    12  120.00   0.00      0.10      1.00     1.00       0.0\n");
  ck_assert(audit(cluster.store, cluster.config, {"cms", 1, false})["vos"].items().empty());
}

TEST(usage, bad_settings_are_refused) {
  ASSERT_CONTAINS(unit::error_of([] { return Cluster("Learn=maybe"); }), "untagged");
  ASSERT_CONTAINS(unit::error_of([] { return Cluster("LearnMinJobs=11"); }), "LearnMinJobs");
}
