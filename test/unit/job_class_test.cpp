#include <fmt/format.h>

#include <random>
#include <set>

#include "common/kinds/job_class.hpp"
#include "common/util/text.hpp"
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
           {"backup-2025-03-01T04:30", "backup-#-#-#:#"}}) {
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
    const std::string later = fmt::format("run_{}.sh", word);
    if (later.find_first_of("0123456789") == std::string::npos)
      ck_assert(class_name(later, "") == later);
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
    const std::string made = class_name(name, text());
    if (made != printable(made) || made.find('*') != std::string::npos)
      ck_abort_msg("%s", made.c_str());
  }
}

TEST(classes, serial_numbers_do_not_split_a_class) {
  ASSERT_TEXT(class_name("reco_7", ""), "reco_#");
  ASSERT_TEXT(class_name("run2024-15.sh", ""), "run#-#.sh");
  ASSERT_TEXT(class_name("sample3", ""), "sample#");
  ASSERT_TEXT(class_name("12", ""), "#");
  ASSERT_TEXT(class_name("", ""), "");
  const std::string base(5000, 'x');
  ck_assert_uint_lt(class_name(base, "").size(), 80);
  ck_assert(class_name(base + "a", "") != class_name(base + "b", ""));
  ck_assert(class_name("\033[2J", "").find('\033') == std::string::npos);
  ASSERT_TEXT(class_of("cms", read_tag("VirtualOrganisation=\"atlas\""), "x", "").vo, "cms");
}

TEST(classes, no_number_after_the_first_word_splits_a_class) {
  const std::string pipeline = "SC_RNA_COUNTER_CS.SC_MULTI_CORE.MULTI_GEM_WELL_PROCESSOR";
  std::set<std::string> classes;
  for (int n = 0; n < 28; ++n) {
    for (const char* stage : {"ALIGN", "SORT"})
      classes.insert(class_name(
          fmt::format("ID.s{}.{}.{}.fork{}.chnk{}.main", n % 3, pipeline, stage, n % 2, n), ""));
    for (const char* task : {"plot", "fetch"})
      classes.insert(class_name(
          fmt::format("{}.202501{:02}T{:02}00Z.wf/run{}", task, n + 1, n % 4 * 6, n % 3), ""));
    for (const char* tool : {"motion", "refine"})
      classes.insert(class_name(fmt::format("{}_P{}_J{}", tool, n % 5, 7 * n), ""));
  }
  ck_assert_uint_eq(classes.size(), 6);
}

TEST(classes, stored_names_become_those_that_their_jobs_have_now) {
  for (const auto& [stored, name] : {std::pair{"bl_#JC1QE", "bl_Zz09aB"},
                                     {"cromwell_#fa85f64_Sort", "cromwell_0c1d2e3f_Sort"},
                                     {"nf-CLASSIFY_(liver)", "nf-CLASSIFY_(skin)"},
                                     {"tool_P3_J42", "tool_P1_J9"},
                                     {"skim_#", "skim_9"},
                                     {"step2", "step2"}}) {
    ASSERT_TEXT(current_class_name(stored), class_name(name, ""));
  }
  ASSERT_TEXT(current_class_name("rule_pass_1"), class_name(kRun, "rule_pass_1"));
}
