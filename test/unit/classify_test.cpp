#include "gate/policy/classify.hpp"

#include "unit.hpp"

using namespace iogate;

namespace {
const Config& site() {
  static const Config config = read_config(R"(
    DefaultIOWeight=0.05 IntensityScale=400
    VoName=atlas Account=atlas* Group=zp
    StorageName=a Slots=8 Default=yes Root=root://door//pnfs/site
    StorageName=b Slots=8 Prefix=/cms Alias=SITE-disk
    StorageName=c Slots=8 Prefix=/cms/tape AllowVos=atlas
    ResourceName=mds Tag=MetadataWeight Slots=4
    RuleName=first Partition=grid JobName=merge* IOWeight=0.9
    RuleName=second Partition=grid IOWeight=0.4 Storage=b
    RuleName=floor Vo=atlas MinIOWeight=0.3)",
                                           "");
  return config;
}

Classification weigh(std::string_view comment, const JobFacts& facts = {}) {
  return Classifier(site()).classify(comment, facts);
}

void expect(const Classification& job, double weight, WeightSource source, ResourceId storage) {
  ck_assert_double_eq_tol(job.demand.weight, weight, 1e-6);
  ASSERT_TEXT(name_of(job.source), name_of(source));
  ck_assert_int_eq(job.demand.storage, storage);
}
}  // namespace

TEST(classify, takes_the_weight_from_the_tag_then_a_rule_then_the_default) {
  expect(weigh("ioIntensity=200", {.partition = "grid"}), 0.5, WeightSource::kTag, 1);
  expect(weigh("", {.partition = "x,grid", .name = "Merge7"}), 0.9, WeightSource::kRule, 1);
  expect(weigh("rule_map", {.partition = "grid"}), 0.4, WeightSource::kRule, 1);
  expect(weigh("ioIntensity=0"), 0.05, WeightSource::kDefault, 0);
}

TEST(classify, applies_a_floor_whatever_vo_the_tag_claims) {
  const char* tag = R"(IOWeight=0; VirtualOrganisation="cms")";
  expect(weigh(tag, {.account = "atlasprd"}), 0.3, WeightSource::kFloor, 0);
  expect(weigh(tag, {.group = "zp"}), 0.3, WeightSource::kFloor, 0);
  expect(weigh("IOWeight=0.8", {.group = "zp"}), 0.8, WeightSource::kTag, 0);
  ck_assert_int_eq(weigh(R"(VirtualOrganisation="atlas")").demand.vo, 0);
}

TEST(classify, a_floor_never_lowers_a_cost_or_frees_a_job) {
  const std::string storage =
      "StorageName=a Slots=8 Default=yes\nStorageName=b Slots=8\n"
      "JobService=ctl1:7700\n";
  const Config plain = read_config(storage, "");
  Costs costs;
  costs.add(array_key(0, 7), {.uses = {{"b", 0.2}, {"a", 0.01}}});
  for (const double floor : {0.01, 0.05, 0.1, 0.5, 1.0}) {
    const Config floored =
        read_config(storage + "RuleName=r MinIOWeight=" + std::to_string(floor), "");
    for (const char* tag : {"", "IOWeight=0", "IOWeight=0.2", "IOStreams=0", "IOStreams=0.5",
                            "IOStreams=1", "IOStreams=40"}) {
      for (const std::uint32_t cpus : {1, 4, 24, 200}) {
        const JobFacts facts{.cpus = cpus, .costs = &costs, .first_id = 7};
        const Demand before = Classifier(plain).classify(tag, facts).demand;
        const Demand after = Classifier(floored).classify(tag, facts).demand;
        double total = 0;
        for (const Claim& claim : after.claims) total += claim.slots;
        ck_assert_double_ge(total, 0.999 * floor * cpus);
        for (const Claim& claim : before.claims) {
          const auto same = std::ranges::find(after.claims, claim.resource, &Claim::resource);
          ck_assert_msg(same != after.claims.end() && same->slots >= claim.slots &&
                            same->io_bound >= claim.io_bound,
                        "'%s' on %u CPUs, under a floor of %g", tag, cpus, floor);
        }
      }
    }
  }
}

TEST(classify, counts_the_threshold_itself_as_cpu_bound) {
  ck_assert(!weigh("CPUWeight=0.9").demand.io_bound());
  ck_assert(weigh("IOWeight=0.11").demand.io_bound());
}

TEST(classify, maps_files_by_the_longest_prefix_on_a_component_boundary) {
  ck_assert_int_eq(weigh(R"(InputData="/cms/x")").demand.storage, 1);
  ck_assert_int_eq(weigh(R"(InputData="/cms/tape/x")").demand.storage, 2);
  ck_assert_int_eq(weigh(R"(InputData="/cmsx/y")").demand.storage, 0);
  const Classification job = weigh(
      R"(InputData={"lfn:/vo/f", "root://door:1094//pnfs/site/vo/f", "root://far//pnfs/site/vo/f"})");
  ck_assert_uint_eq(job.file_names.size(), 2);
  ASSERT_TEXT(job.file_names[0], "/vo/f");
}

TEST(classify, divides_the_cost_among_the_ses_of_the_files) {
  const Demand demand =
      weigh(R"(IOWeight=1; MetadataWeight=0.5; InputData={"/cms/1","/cms/2","/cms/3","/vo/4"})",
            {.cpus = 8})
          .demand;
  ck_assert_uint_eq(demand.claims.size(), 3);
  ck_assert_float_eq(demand.claims[0].slots, 6);
  ck_assert_float_eq(demand.claims[1].slots, 2);
  ck_assert_int_eq(demand.claims[2].resource, 3);
  ck_assert_float_eq(demand.claims[2].slots, 4);
}

TEST(classify, keeps_the_replicas_that_the_vo_may_use) {
  const char* tag = R"(IOWeight=1; StorageElement={"far", "c", "site-disk"})";
  ck_assert(weigh(tag, {.group = "zp"}).demand.has_replicas());
  expect(weigh(tag), 1, WeightSource::kTag, 1);
  ck_assert(!weigh(tag).demand.has_replicas());
  ASSERT_CONTAINS(weigh(R"(StorageElement="c")").problem, "not open to VO other");
  ASSERT_CONTAINS(weigh(R"(StorageElement="mds")").problem, "this site has a, b, c");
}

TEST(classify, weighs_a_wrong_tag_as_none) {
  const Classification job = weigh("IOWeight=7", {.partition = "grid"});
  expect(job, 0.4, WeightSource::kRule, 1);
  ASSERT_CONTAINS(job.problem, "IOWeight");
}

TEST(classify, rules_match_the_comment_and_the_working_directory) {
  const Config config = read_config(R"(
    StorageName=a Slots=8
    RuleName=both Comment=rule_copy*,*merge* WorkDir=/scratch/* IOWeight=0.9
    RuleName=folder WorkDir=/data,*/skims IOWeight=0.4
    RuleName=floor Comment="*night shift*" MinIOWeight=0.2)",
                                    "");
  const auto weigh_in = [&](std::string_view folder, std::string_view comment) {
    return Classifier(config).classify(comment, {.work_dir = folder});
  };
  for (const char* folder : {"/scratch", "/scratch/a/b", "/home/../scratch//a/."}) {
    expect(weigh_in(folder, "RULE_copy_wildcards_x"), 0.9, WeightSource::kRule, 0);
  }
  for (const char* folder : {"", "/scratch2", "/Scratch/a", "/scratch/../home", "/data/a"}) {
    expect(weigh_in(folder, "rule_copy"), 0, WeightSource::kDefault, 0);
  }
  expect(weigh_in("/scratch/a", ""), 0, WeightSource::kDefault, 0);
  expect(weigh_in("/data/", ""), 0.4, WeightSource::kRule, 0);
  expect(weigh_in("/home/u/skims", ""), 0.4, WeightSource::kRule, 0);
  expect(weigh_in("/", "IOWeight=0; the night shift"), 0.2, WeightSource::kFloor, 0);
  expect(weigh_in("/scratch", "merge; IOWeight=7"), 0.9, WeightSource::kRule, 0);
  ASSERT_CONTAINS(unit::error_of([] { read_config("RuleName=r WorkDir=scratch IOWeight=1", ""); }),
                  "begin it with /");
}

TEST(classify, a_rule_matches_any_licence_that_a_job_asks_for) {
  const Config config =
      read_config("StorageName=a Slots=8\nRuleName=r License=scratch,io_* IOWeight=0.9", "");
  const auto weigh = [&](std::string_view licences) {
    return Classifier(config).classify("", {.licences = licences});
  };
  for (const char* licences : {"scratch", "matlab:2,Scratch:4", "a|scratch*2", "io_x@db=1"})
    expect(weigh(licences), 0.9, WeightSource::kRule, 0);
  for (const char* licences : {"", "scratch2", "matlab:1,,"})
    expect(weigh(licences), 0, WeightSource::kDefault, 0);
}

TEST(classify, the_working_directory_chooses_the_se_if_nothing_else_does) {
  const Config config = read_config(R"(
    StorageName=a Slots=8 Default=yes Prefix=/atlas
    StorageName=b Slots=8 Mount=/home,/scratch/
    StorageName=c Slots=8 Mount=/scratch/fast
    RuleName=grid Partition=grid Storage=a)",
                                    "");
  const auto storage = [&](std::string_view folder, std::string_view tag = "",
                           std::string_view partition = "") {
    const Demand demand =
        Classifier(config).classify(tag, {.partition = partition, .work_dir = folder}).demand;
    return config.resources.at(demand.storage).name;
  };
  for (const char* folder : {"/home", "/scratch/", "/scratch/faster", "/scratch/fast/../x"})
    ASSERT_TEXT(storage(folder), "b");
  for (const char* folder : {"/scratch/fast", "//scratch/./fast/x"})
    ASSERT_TEXT(storage(folder), "c");
  for (const char* folder : {"", "/", "/homes", "home", "/x/home", "/.."})
    ASSERT_TEXT(storage(folder), "a");
  ASSERT_TEXT(storage("/home", "IOWeight=1; StorageElement=\"c\""), "c");
  ASSERT_TEXT(storage("/home", "IOWeight=1; InputData=\"/atlas/f\""), "a");
  ASSERT_TEXT(storage("/home", "IOWeight=1; InputData=\"/elsewhere/f\""), "b");
  ASSERT_TEXT(storage("/home", "IOWeight=1; InputData=\"/scratch/fast/f\""), "c");
  ASSERT_TEXT(storage("/home", "IOWeight=1; InputData=\"root://far//scratch/fast/f\""), "b");
  ASSERT_TEXT(storage("/home", "", "grid"), "a");
  const Config whole =
      read_config("StorageName=a Slots=1 Default=yes\nStorageName=b Slots=1 Mount=/", "");
  ck_assert_int_eq(Classifier(whole).classify("", {.work_dir = "/x/y"}).demand.storage, 1);
}
