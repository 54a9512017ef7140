#include <fmt/core.h>

#include <random>

#include "common/util/hash.hpp"
#include "common/util/text.hpp"
#include "gate/policy/classify.hpp"
#include "monitor/usage/learned.hpp"
#include "unit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

constexpr std::string_view kHex = "0123456789abcdef";
constexpr std::string_view kBase36 = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kTempfile = "0123456789abcdefghijklmnopqrstuvwxyz_";
constexpr std::string_view kBase62 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr const char* kRun = "3f2b8c1e-9d4a-4e7b-a1c5-0b6d2e8f7a39";
constexpr const char* kNextRun = "c07a55d1-2be0-4f13-8a6e-d94417f0be52";

/// Replaces each '%' with a character of the alphabet.
std::string draw(std::string_view form, std::string_view alphabet, std::mt19937& random) {
  std::string name(form);
  for (char& c : name) c = c == '%' ? alphabet[random() % alphabet.size()] : c;
  return name;
}

/// How many of 1,000 names of a form have the expected class.
int hits(std::string_view form, std::string_view alphabet, std::string_view expected) {
  std::mt19937 random(form.size());
  int count = 0;
  for (int i = 0; i < 1000; ++i)
    count += class_name(draw(form, alphabet, random), "") == expected ? 1 : 0;
  return count;
}

const Measurement kHeavy{
    Seconds(100), {1, Evidence::kCgroup}, {10e9, Evidence::kSockets}, {100, Evidence::kSamples}};
const Measurement kLight{
    Seconds(100), {100, Evidence::kCgroup}, {0, Evidence::kSockets}, {0, Evidence::kSamples}};

struct Site {
  Config config = read_config("StorageName=se1 Slots=8", "iogate.conf");
  UsageStore store;
  std::uint32_t next_id = 1000;

  void run(int count, std::string_view name, const Measurement& used,
           std::string_view comment = "") {
    for (int i = 0; i < count; ++i, ++next_id) {
      const WallTime time = from_unix(next_id);
      store.add({1, class_of("", {}, name, comment)}, {next_id, time, time, 1, std::nullopt, used},
                true);
    }
  }

  std::string weigh(std::string_view name, std::string_view comment = "",
                    std::uint32_t uid = 1) const {
    const LearnedWeights learned(store, config);
    const Classification job =
        Classifier(config).classify(comment, {.name = name, .uid = uid, .learned = &learned});
    const bool stamped = learned.stamp(name, comment) != 0;
    ck_assert_msg(stamped || job.demand.weight == 0, "the gate would not weigh the job again");
    return fmt::format("{} {:g}", name_of(job.source), job.demand.weight);
  }

  std::uint64_t total_jobs() const {
    std::uint64_t total = 0;
    for (const auto& [key, history] : store.classes()) total += history.total_jobs;
    return total;
  }
};

/// A file from before tools were recognised, whose classes each have so many jobs that only read.
std::string older_store(const std::vector<std::pair<std::string, int>>& classes, int users = 1) {
  std::vector<std::string> entries;
  int id = 0;
  for (int uid = 1; uid <= users; ++uid) {
    for (const auto& [name, count] : classes) {
      std::vector<std::string> jobs;
      for (int i = 0; i < count; ++i) {
        ++id;
        jobs.push_back(to_json(MeasuredJob{static_cast<std::uint32_t>(id), from_unix(id),
                                           from_unix(id), 1, std::nullopt, kHeavy})
                           .dump());
      }
      entries.push_back(fmt::format(
          R"({{"uid": {}, "name": "{}", "total_jobs": {}, "total_io_bytes": {}, "jobs": [{}]}})",
          uid, name, count, count * 100, join(jobs, ",")));
    }
  }
  return fmt::format(R"({{"version": 1, "classes": [{}]}})", join(entries, ","));
}

std::string sample(int number) {
  return fmt::format("{}a{}o{}", "bdlmnrst"[number % 8], "lmnrstvd"[number / 8 % 8],
                     "lmnr"[number / 64 % 4]);
}

}  // namespace

TEST(classes, tools_keep_the_step_and_lose_the_run_and_the_sample) {
  for (const auto& [name, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"nf-CLASSIFY_(liver)", "nf-CLASSIFY_(#)"},
           {"nf-RNASEQ_PASS_2_(a_(b)_c)", "nf-RNASEQ_PASS_2_(#)"},
           {"nf-ALIGN_(a_tag_that_was_cut_sho", "nf-ALIGN_(#)"},
           {"ALIGN (liver, left)", "ALIGN (#)"},
           {"cromwell_deadbeef_Mark_1", "cromwell_#_Mark_1"},
           {"snakejob.pass_1.17.sh", "snakejob.pass_1.#.sh"},
           {"snakejob_pass_2_4", "snakejob_pass_2_#"},
           {"smk-align-sample=liver,unit=a", "smk-align-sample=#"},
           {"bl_5JC1QE", "bl_#"},
           {"bl_3e9a41c07d22", "bl_#"},
           {"cream_804512733", "cream_#"},
           {"DIRAC_k_2minor_pilotwrapper.py", "DIRAC_#_pilotwrapper.py"},
           {"toil_job_7_CWLJob", "toil_job_#_CWLJob"},
           {"g48213_bwa_mem_ann@example_org", "g#_bwa_mem_ann@example_org"},
           {"parsl.htex.block-0.1718026337.2417", "parsl.htex.block-#.#.#"},
           {"aiida-5512", "aiida-#"},
           {"call_chr7_S12_rep2", "call_chr#_S#_rep#"},
           {"backup-2025-03-01T04:30", "backup-#-#-#T#:#"}}) {
    ASSERT_TEXT(class_name(name, ""), expected);
  }
}

TEST(classes, random_parts_are_recognised) {
  ck_assert_int_eq(hits("%%%%%%%%-%%%%-%%%%-%%%%-%%%%%%%%%%%%", kHex, "#"), 1000);
  ck_assert_int_eq(hits("fit_%%%%%%%%-%%%%-%%%%-%%%%-%%%%%%%%%%%%.sh", kHex, "fit_#.sh"), 1000);
  ck_assert_int_eq(hits("cromwell_%%%%%%%%_Sort", kHex, "cromwell_#_Sort"), 1000);
  ck_assert_int_eq(hits("fit-%%%%%%%%-left", kHex, "fit-#-left"), 1000);
  ck_assert_int_eq(hits("job" + std::string(32, '%'), kHex, "job#"), 1000);
  ck_assert_int_eq(hits("DIRAC_%%%%%%%%_pilotwrapper.py", kTempfile, "DIRAC_#_pilotwrapper.py"),
                   1000);
  ck_assert_int_ge(hits("bl_%%%%%%", kBase62, "bl_#"), 995);
  ck_assert_int_ge(hits("tmp%%%%%%%%.sh", kTempfile, "tmp#.sh"), 990);
  ck_assert_int_ge(hits("tmp.%%%%%%%%%%", kBase62, "tmp.#"), 995);
  ck_assert_int_ge(hits("fit.%%%%%%%%", kBase62, "fit.#"), 890);
  ck_assert_int_ge(hits("fit.%%%%%%%%", kBase36, "fit.#"), 750);
}

TEST(classes, ordinary_names_are_left_alone) {
  for (const std::string_view word :
       split("step1 step2 BWAMem RunVEP QCPlot SVCall ttHbb lz4cat bwa_mem bcftools fastq2bam "
             "h5ad2csv sha1sum GRCh38 hg19 cp2k x86v3 facade "
             "decade HaplotypeCaller BaseRecalibrator cmsRun ResNet50 gatkbqsr pdflatex xrdcp "
             "hdf5copy "
             "mp3towav tmp_cleanup tmpcleaner bl_render part1 fit(cpu) fit(io) mode=read "
             "cromwell_server",
             ' ')) {
    ASSERT_TEXT(class_name(word, ""), word);
    ASSERT_TEXT(class_name(fmt::format("run_{}.sh", word), ""), fmt::format("run_{}.sh", word));
  }
  ck_assert(class_name("cfd2024", "") != class_name("dec2024", ""));
  ck_assert(class_name("выравнивание", "x") != class_name("сортировка", "x"));
}

TEST(classes, the_comment_counts_only_where_the_name_says_nothing) {
  ASSERT_TEXT(class_name(kRun, "rule_pass_1_wildcards_liver_a=b"), "rule_pass_1");
  ASSERT_TEXT(class_name(kNextRun, "rule_pass_1"), "rule_pass_1");
  ASSERT_TEXT(class_name(fmt::format("rnaseq_{}", kRun), "rule_sort_wildcards_x"), "rule_sort");
  ASSERT_TEXT(class_name("wrap", "skim 2041"), "skim #");
  ASSERT_TEXT(class_name("job_17", R"({"run": "x", "task": "merge_3"})"), "merge_#");
  ASSERT_TEXT(class_name(kRun, "sample=liver step=trim"), "trim");
  ASSERT_TEXT(class_name("wrap", "skim; IOWeight = 0.5"), "skim");
  for (const char* comment :
       {"IOWeight=0.5", "[ IOWeight = 1; InputData={\"/a\"} ]", kRun, "{}", " "}) {
    ASSERT_TEXT(class_name("wrap", comment), "wrap");
  }
  ASSERT_TEXT(class_name("skim", "second try"), "skim");
  ASSERT_TEXT(class_name("skim", "rule_of_thumb"), "skim");
}

TEST(classes, any_text_gives_a_short_printable_name) {
  const std::vector<std::string_view> parts = split(
      "nf-|_(|)|cromwell_|snakejob|smk|bl_|tmp|DIRAC_|_pilotwrapper|.sh|rule_|_wildcards_|step|=|:|"
      "\"| |{|"
      "#|*|~|-|_|.|7|2|a|T|S|3fa85f64|\xff|\n|wrap",
      '|');
  std::mt19937 random(parts.size());
  const auto text = [&] {
    std::string made;
    for (auto count = random() % 8; count > 0; --count) made += parts[random() % parts.size()];
    return made;
  };
  for (int i = 0; i < 20000; ++i) {
    const std::string name = text();
    for (const std::string& made : {class_name(name, text()), inherited_name_of_job(name)}) {
      if (made != printable(made) || made.find('*') != std::string::npos)
        ck_abort_msg("%s", made.c_str());
    }
  }
}

TEST(classes, two_rules_of_one_run_teach_the_next_run) {
  Site site;
  for (int i = 0; i < 3; ++i) {
    site.run(1, kRun, kHeavy, "rule_copy_wildcards_" + sample(i));
    site.run(1, kRun, kLight, "rule_fit_wildcards_" + sample(i));
  }
  ASSERT_TEXT(site.weigh(kNextRun, "rule_copy_wildcards_new"), "learned 1");
  ASSERT_TEXT(site.weigh(kRun, "rule_fit_wildcards_new"), "learned 0");
  ASSERT_TEXT(site.weigh(kRun, "rule_other"), "default 0");
}

TEST(classes, many_names_that_differ_in_a_word_are_a_family) {
  Site site;
  site.run(3, "align_report", kLight);
  for (int i = 0; i < 7; ++i) site.run(1, "align_" + sample(i), kHeavy);
  ASSERT_TEXT(site.weigh("align_liver"), "default 0");
  for (int i = 7; i < 200; ++i) site.run(1, "align_" + sample(i), kHeavy);
  for (int i = 0; i < 8; ++i) site.run(1, sample(i) + ".sort.sh", kHeavy);
  ASSERT_TEXT(site.weigh("align_liver"), "learned 1");
  ASSERT_TEXT(site.weigh("liver.sort.sh"), "learned 1");
  ASSERT_TEXT(site.weigh("align_report"), "learned 0");
  ASSERT_TEXT(site.weigh("call_liver"), "default 0");
  ASSERT_TEXT(site.weigh("align_liver", "", 2), "default 0");
  ck_assert_uint_eq(site.store.classes().size(), UsageStore::kMaxOneOffs + 2 + 8);
  ck_assert_uint_eq(site.total_jobs(), 211);

  const std::uint64_t stamp = LearnedWeights(site.store, site.config).stamp("align_index", "");
  site.run(3, "align_index", kLight);
  ASSERT_TEXT(site.weigh("align_index"), "learned 0");
  ck_assert(LearnedWeights(site.store, site.config).stamp("align_index", "") != stamp);
}

TEST(classes, steps_with_similar_names_are_no_family) {
  Site site;
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 20; ++i) site.run(1, "pipe_" + sample(i), i % 2 == 0 ? kHeavy : kLight);
    ASSERT_TEXT(site.weigh("pipe_new"), "default 0");
  }
  ASSERT_TEXT(site.weigh("pipe_" + sample(0)), "learned 1");
  ASSERT_TEXT(site.weigh("pipe_" + sample(1)), "learned 0");
  for (int i = 0; i < 40; ++i) site.run(1, sample(i) + ".sh", kHeavy);
  ASSERT_TEXT(site.weigh("simulate.sh"), "default 0");
}

TEST(classes, an_older_store_merges_the_classes_that_are_one_now) {
  Site site;
  site.store = UsageStore::decode(older_store({{"bl_#JC1QE", 1},
                                               {"bl_x7Kp2Z", 1},
                                               {"bl_Qa#z", 1},
                                               {"cromwell_#fa85f64_Sort", 2},
                                               {"cromwell_b#_Sort", 1},
                                               {"nf-CLASSIFY_(liver)", 8},
                                               {"nf-CLASSIFY_(lung)", 8}}));
  for (int reopened = 0; reopened < 2; ++reopened) {
    ck_assert_uint_eq(site.store.classes().size(), 3);
    ck_assert_uint_eq(site.total_jobs(), 22);
    for (const char* name : {"bl_Zz09aB", "cromwell_0c1d2e3f_Sort", "nf-CLASSIFY_(skin)"}) {
      ASSERT_TEXT(site.weigh(name), "learned 1");
    }
    const History& merged = site.store.classes().at({1, {"", "", "nf-CLASSIFY_(#)"}});
    ck_assert_uint_eq(merged.jobs.size(), kJobsPerClass);
    ck_assert_uint_eq(merged.jobs.back().id, 22);
    ck_assert_double_eq(merged.total_bytes, 1600);
    site.store = UsageStore::decode(site.store.encode());
  }
}

TEST(classes, an_older_store_teaches_the_jobs_that_it_taught) {
  const std::string long_name = "nf-" + std::string(70, 'X') + "_(liver)";
  const std::string stored_long =
      fmt::format("{}...~{}", long_name.substr(0, 64), stable_hash(long_name) % 1000000);
  const std::string older = older_store({{"#f2b8c1e-#d4a-#e7b-a1c5-#b6d2e8f7a39", 3},
                                         {"wrap", 3},
                                         {"skim_#", 3},
                                         {"snakejob.pass_#.#.sh", 3},
                                         {"fit_a#", 3},
                                         {"a*b", 3},
                                         {stored_long, 3}},
                                        3);
  Site site;
  site.store = UsageStore::decode(UsageStore::decode(older).encode());
  for (const std::uint32_t uid : {1, 9}) {
    ASSERT_TEXT(site.weigh(kRun, "rule_copy", uid), "learned 1");
    ASSERT_TEXT(site.weigh("wrap", "second try", uid), "learned 1");
    for (const char* name :
         {"skim_9", "snakejob.pass_1.4.sh", "fit_a1234567", "a*b", long_name.c_str()}) {
      ASSERT_TEXT(site.weigh(name, "", uid), "learned 1");
    }
  }
  ASSERT_TEXT(site.weigh(kNextRun, "rule_copy"), "default 0");
  site.run(3, kRun, kLight, "rule_fit");
  ASSERT_TEXT(site.weigh(kRun, "rule_fit"), "learned 0");

  Site fresh;
  fresh.run(3, "wrap", kHeavy);
  ASSERT_TEXT(fresh.weigh("wrap", "simulate"), "default 0");
}
