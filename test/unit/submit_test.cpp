#include <cstdlib>
#include <random>

#include "common/util/error.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "gate/policy/classify.hpp"
#include "tools/submit/comment.hpp"
#include "tools/submit/job.hpp"
#include "tools/submit/match.hpp"
#include "tools/submit/words.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

SiteView two_elements() {
  return site_of(
      read_config("StorageName=se1 Default=yes Slots=8 Prefix=/vo\n"
                  "StorageName=se2 Slots=8 Root=root://door//pnfs/site\n"
                  "RuleName=merges JobType=merge IOWeight=0.9\n",
                  "iogate.conf"));
}

Tag tag_with_files(std::string_view folder, int count) {
  std::string text = "IOWeight=0.5; InputData={";
  for (int i = 0; i < count; ++i) text += fmt::format("\"{}/reconstructed-{}.root\",", folder, i);
  return read_tag(text + "}");
}

/// The files of a comment as the gate counts them.
std::vector<std::pair<FileKey, ResourceId>> counted(const Tag& tag, const SiteView& site) {
  std::vector<std::pair<FileKey, ResourceId>> files;
  const Classification job = Classifier(site.config).classify(tag, {});
  for (const FileUse& file : job.demand.files) files.emplace_back(file.key, file.storage);
  return files;
}

Submission submission(std::string_view text) { return read_submission(text, {}, {{"/nowhere"}}); }

/// Each job's command, with "|" between its words.
std::string commands(std::string_view text) {
  std::vector<std::string> all;
  for (const BatchJob& job : submission(text).jobs) all.push_back(join(job.command, "|"));
  return join(all, " ");
}

std::string script(std::string_view attributes) {
  return batch_script(submission(fmt::format("Executable=\"x\"; {}", attributes)).jobs.at(0));
}

std::string refusal(std::string_view text) {
  return unit::error_of([&] { submission(text); });
}

std::string random_text(std::mt19937& random) {
  constexpr std::string_view kAlphabet = "ab '\"\\$`#;*~=%{}()!&\xE9";
  std::string text;
  for (auto size = random() % 10; size > 0; --size) text += kAlphabet[random() % kAlphabet.size()];
  return text;
}

}  // namespace

TEST(comment, writes_names_without_credentials) {
  const Tag tag = read_tag(R"(CPUWeight=0.25; JobType=merge; StorageElement={a,b};
                              InputData={"lfn:/vo/a", "davs://u:p@h:8443/b?authz=x", "root://h//c"})");
  ASSERT_TEXT(write_comment(tag, {}, "my note").text,
              R"(IOWeight=0.75; StorageElement={"a","b"}; JobType="merge"; )"
              R"(InputData={"/vo/a","davs://h:8443/b","root://h//c"}; my note)");
}

TEST(comment, an_existing_comment_keeps_its_own_weight) {
  const Comment comment = write_comment(read_tag("IOWeight=1; JobType=a"), {}, "IOWeight=0.2");
  ASSERT_TEXT(comment.text, "JobType=\"a\"; IOWeight=0.2");
  ASSERT_CONTAINS(comment.warnings.at(0), "IOWeight is left out");
  ASSERT_CONTAINS(
      unit::error_of([] { write_comment(read_tag("IOWeight=1"), {}, std::string(1020, 'x')); }),
      "Slurm allows 1024");
}

TEST(comment, keys_are_counted_like_the_names_that_they_replace) {
  const SiteView site = two_elements();
  Tag tag = tag_with_files("root://door//pnfs/site/run", 40);
  for (const FileName& file : tag_with_files("/vo/run", 40).files) tag.files.push_back(file);
  const Comment comment = write_comment(tag, site);
  ck_assert(comment.warnings.empty());
  ck_assert(read_tag(comment.text).files.empty());
  ck_assert_uint_eq(counted(tag, site).size(), 80);
  ck_assert(counted(read_tag(comment.text), site) == counted(tag, site));
}

TEST(comment, without_the_configuration_one_name_places_the_keys) {
  const SiteView site = site_of(
      read_config("StorageName=a Default=yes Slots=1\nStorageName=b Slots=1 Prefix=/vo", "f"));
  const Tag tag = tag_with_files("/vo/run", 60);
  ck_assert(counted(read_tag(write_comment(tag, {}).text), site) == counted(tag, site));
}

TEST(comment, the_first_files_are_kept_at_every_length) {
  const SiteView site = two_elements();
  const Tag tag = tag_with_files("/vo/run", 100);
  const auto all = counted(tag, site);
  for (std::size_t size = 0; size <= 1010; size += size < 960 ? 97 : 1) {
    const Comment comment = write_comment(tag, site, std::string(size, 'x'));
    const auto kept = counted(read_tag(comment.text), site);
    ck_assert_uint_le(comment.text.size(), kMaxCommentBytes);
    ck_assert(std::equal(kept.begin(), kept.end(), all.begin()));
    ASSERT_CONTAINS(comment.warnings.at(0), fmt::format("first {} of 100", kept.size()));
    if (size == 0) ck_assert_uint_eq(kept.size(), 90);
  }
}

TEST(comment, forwards_a_wrong_value_as_a_wrong_value) {
  const auto forwarded = [](const std::vector<std::string>& values) {
    return forward_assignments(values, {}, "").text;
  };
  ASSERT_TEXT(forwarded({"HOME=/x", "odd", "IOWeight=\"8.0E-01\"", "InputData=\"/a,/b\""}),
              R"(IOWeight=0.8; InputData={"/a","/b"})");
  ASSERT_TEXT(forwarded({"IOWeight=\"0,8\""}), "IOWeight=\"0,8\"");
  ASSERT_TEXT(forwarded({"IOWeight=0\"; JobType=\"x\ny"}), R"(IOWeight="0?; JobType=?x?y")");
}

TEST(words, arguments_split_as_in_a_shell_without_expansion) {
  ASSERT_TEXT(join(split_arguments(R"( -a  "b c" 'd "e"' f\ g "" $h\& it's)"), "|"),
              R"(-a|b c|d "e"|f g||$h&|it's)");
}

TEST(words, quoted_text_comes_back_unchanged) {
  std::mt19937 random(3);
  std::string command = "printf '%s\\n'";
  std::string expected;
  for (int round = 0; round < 2000; ++round) {
    const std::string text = random_text(random);
    ck_assert(split_directives("#SBATCH " + directive_quote(text) + " # note") ==
              std::vector{text});
    command += " " + shell_quote(text);
    expected += text + "\n";
  }
  ck_assert(run_process({"bash"}, {command}).out == expected);
}

TEST(words, the_last_comment_option_counts) {
  std::vector<std::string> arguments{"--comment=a", "-H", "--comm", "b", "--constraint=c"};
  ASSERT_TEXT(take_comment(arguments).value_or(""), "b");
  ASSERT_TEXT(join(arguments, " "), "-H --constraint=c");
}

TEST(submit, translates_resources) {
  ASSERT_CONTAINS(script("NumberOfProcessors=4; CPUTime=61; JobName=\"it's\";"),
                  "#SBATCH --job-name='it'\"'\"'s'\n#SBATCH --cpus-per-task=4\n#SBATCH --time=2\n");
  ASSERT_CONTAINS(script("CPUNumber=2; SMPGranularity=2"), "--cpus-per-task=2\n");
  ASSERT_CONTAINS(script("CPUNumber=8; SMPGranularity=4; WholeNodes=true"),
                  "--ntasks=8\n#SBATCH --ntasks-per-node=4\n#SBATCH --exclusive\n");
  ASSERT_CONTAINS(script("StdOutput=\"5%u_%j\""), "--output='5%%u_%j'\n");
}

TEST(submit, expands_glite_parameters) {
  ASSERT_TEXT(commands("Executable=x; Arguments=\"n_PARAM_ %s\"; Parameters=5; ParameterStep=2"),
              "x|n0|%s x|n2|%s x|n4|%s");
  ASSERT_TEXT(commands("Executable=x; Arguments=\"_PARAM_\"; Parameters={a, \"_PARAM_\"}"),
              "x|a x|_PARAM_");
  ASSERT_TEXT(
      commands("Executable=x; Arguments=\"-f\"; JobType=Parametric; Parameters=4; ParameterStep=2"),
      "x|-f x|-f");
}

TEST(submit, expands_dirac_parameters) {
  ASSERT_TEXT(commands("Executable=x; Arguments=\"%n:%s\"; Parameters=3; ParameterStart=1; "
                       "ParameterStep=0.5; ParameterFactor=2"),
              "x|0:1 x|1:2.5 x|2:5.5");
  const Submission set =
      submission(R"(Executable=x; Arguments="%(Run)s"; InputData=%(InputData)s; Parameters=2;
      Parameters.Run={7, 8}; Parameters.InputData={{/a, /b}, {/c}}; StdOutput=out;)");
  ASSERT_TEXT(set.jobs.at(0).comment, R"(InputData={"/a","/b"})");
  ASSERT_TEXT(set.jobs.at(1).comment, R"(InputData="/c")");
  ASSERT_TEXT(set.jobs.at(1).command.at(1), "8");
  ASSERT_CONTAINS(batch_script(set.jobs.at(1)), "--output=out.1\n");
}

TEST(submit, names_what_it_does_not_honour) {
  const Submission result = submission(
      R"(Executable=x; Requirements=other.Memory > 2; Rank=1; ParameterStep=2; IOWeight=1;
      InputSandbox={"LFN:/vo/a", "gone"}; Environment={"P=$PATH"}; UserTags=[IOWeight=0.1]; OutputSandbox="../a")");
  ASSERT_TEXT(join(result.unhonoured, "; "),
              "Environment 'P' (its $ is not expanded); InputSandbox 'LFN:/vo/a' (only local files "
              "are copied); "
              "OutputSandbox '../a' (it lies outside the job's folder); ParameterStep; Rank; "
              "Requirements; UserTags");
  ASSERT_TEXT(join(result.missing, "; "), "gone");
}

TEST(submit, refuses_what_cannot_run) {
  ASSERT_CONTAINS(refusal("Type=\"dag\"; nodes=[]"), "DAGs and collections are not supported");
  ASSERT_CONTAINS(refusal("IOWeight=1"), "no Executable");
  ASSERT_CONTAINS(refusal("Executable=x;\nArguments \"a\";"), "line 2: 'Arguments \"a\";'");
  ASSERT_CONTAINS(refusal("Executable=x\nArguments \"a\";"), "Executable=");
  ASSERT_CONTAINS(refusal("Executable=x;\n\nInputSandbox={a"), "line 3: InputSandbox lacks");
  ASSERT_CONTAINS(refusal("Executable=x; Arguments=\"a \"b\" c\""), "Arguments=");
  ASSERT_CONTAINS(refusal("Executable=x; CPUNumber=2.5"), "a whole number");
  ASSERT_CONTAINS(refusal("Executable=x; Environment={\"a b=c\"}"), "NAME=VALUE");
  ASSERT_CONTAINS(refusal("Executable=x; InputSandbox={a/f, b/f}"), "two files named 'f'");
  ASSERT_CONTAINS(refusal("Executable=x; Parameters=10001"), "1 to 10000");
  ASSERT_CONTAINS(refusal("Executable=x; Parameters=3; Parameters.A={1}"),
                  "Parameters.A has 1 values");
}

TEST(match, a_payload_fits_a_pilot_of_its_own_kind) {
  const SiteView site = two_elements();
  const JobKind io{0.5, true, {"se1"}};
  const JobKind cpu{0, false, {}};
  const auto fits = [&](const JobKind& pilot, std::string_view text, MatchRules rules = {}) {
    return match_payload(pilot, weigh_payload(read_tag(text), site, {}), rules).fits;
  };
  ck_assert(fits(cpu, "IOWeight=0.1") && fits(cpu, "") && !fits(cpu, "IOWeight=0.2"));
  ck_assert(!fits(cpu, "JobType=merge") && fits(io, "JobType=merge"));
  ck_assert(!fits(io, "IOWeight=0") && fits(io, "IOWeight=0", {.allow_cpu_bound = true}));
  ck_assert(!fits(io, "IOWeight=1", {.no_heavier = true}) &&
            fits(io, "IOWeight=0.5", {.no_heavier = true}));
  ck_assert(!fits(io, "IOWeight=1; StorageElement=se2") &&
            fits(io, "IOWeight=1; StorageElement={se2,se1}"));
  ck_assert(!fits(io, "IOWeight=1; InputData={/vo/a, root://door//pnfs/site/b}"));
}
