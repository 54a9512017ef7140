#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "common/tags/tag.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {

using Cases = std::initializer_list<std::pair<std::string_view, std::string_view>>;
using Texts = std::initializer_list<std::string_view>;

/// The whole tag on one line, or the message that refuses it.
std::string summary(std::string_view text) {
  try {
    const Tag tag = read_tag(text);
    std::vector<std::string> parts;
    if (const auto weight = declared_weight(tag, kDefaultIntensityScale)) {
      parts.push_back(fmt::format("{}", *weight));
    }
    if (!tag.storage.empty()) parts.push_back("se=" + join(tag.storage, ","));
    if (tag.vo) parts.push_back("vo=" + *tag.vo);
    if (tag.job_type) parts.push_back("type=" + *tag.job_type);
    for (const FileName& file : tag.files) parts.push_back(file.text());
    return join(parts, " ");
  } catch (const Error& error) {
    return fmt::format("refused: {}", error.what());
  }
}

/// Reports every case that fails, not only the first.
template <typename Read>
void expect(Cases cases, Read read) {
  std::string failures;
  for (const auto& [text, expected] : cases) {
    const std::string actual = read(text);
    if (actual != expected)
      failures += fmt::format("\n<{}> gave <{}>, not <{}>", text, actual, expected);
  }
  ck_assert_msg(failures.empty(), "%s", failures.c_str());
}

void expect(Cases cases) { expect(cases, summary); }

void expect_all(Texts texts, std::string_view expected) {
  for (const std::string_view text : texts) expect({{text, expected}});
}

std::string normalised(std::string_view spelling) {
  const std::optional<FileName> file = normalise_file_name(spelling);
  return file ? file->text() : "(none)";
}

std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += piece;
  return text;
}

}  // namespace

TEST(tags, reads_every_attribute) {
  expect({
      {R"(IOWeight=0.8; StorageElement="se1"; InputData={"lfn:/vo/run7/a.root"})",
       "0.8 se=se1 /vo/run7/a.root"},
      {"CPUWeight=0.9", "0.1"},
      {"IOBound=true", "1"},
      {"iobound = \"FALSE\"", "0"},
      {"CPUBound=true", "0"},
      {"CPUBound=false", "1"},
      {"+ioIntensity = 250", "0.25"},
      {"ioIntensity=1e6", "1"},
      {"ioIntensity=0", ""},
      {R"(StorageElement={"a", b, "A"})", "se=a,b"},
      {R"(StorageElement="a, b")", "se=a,b"},
      {"VirtualOrganization=lhcb; JobType=User", "vo=lhcb type=User"},
      {R"(InputSandbox={"run.sh", "LFN:/vo/a", "/vo/b", "SB:se|/c"})", "/vo/a"},
      {R"(DataRequirements={[InputData={"/a"}], [InputData="/b"; DataCatalog="x"]})", "/a /b"},
      {R"(InputData={{"/a"}, {}, {"lfn:/a", /b,},}; InputData=/c,/d)", "/a /b /c /d"},
  });
}

TEST(tags, reads_every_spelling_of_a_number) {
  expect_all({"IOWeight=.8", "ioweight = 0.80 ;", "IOWEIGHT=\"0.8\"", "IOWeight='0.8'",
              "IOWeight=+8e-1", "IOWeight=\"8.000000000000000E-01\"", "[ IOWeight = \" 0.8 \" ];",
              "IOWeight\t=\n0.8", "\xEF\xBB\xBFIOWeight=0.8\r\n", "IOWeight\u00A0=\u00A00.8\u00A0;",
              "IOWeight = /* high */ 0.8"},
             "0.8");
  for (const char* space :
       {"\u00ad", "\u2002", "\u2003", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000"})
    expect({{fmt::format("IOWeight=0.8{}later", space), "0.8"}});
  expect({{"IOWeight=1.", "1"}, {"IOWeight=-0", "0"}});
}

TEST(tags, the_first_source_of_a_weight_wins) {
  expect({
      {"CPUWeight=0.5; IOWeight=0.2", "0.2"},
      {"IOBound=true; CPUWeight=0.75", "0.25"},
      {"ioIntensity=900; CPUBound=true", "0"},
      {"IOBound=true; CPUBound=false", "1"},
      {"IOWeight=0.5; ioweight=\"0.50\"", "0.5"},
  });
}

TEST(tags, finds_a_tag_among_other_text) {
  expect_all({"nightly run IOWeight=0.8",
              "IOWeight=0.8 nightly run",
              "bob's job, IOWeight=0.8, isn't small",
              "IOWeight=0.8,stdout=/home/a/o.txt",
              "IOWeight=\"0.8\",stdout=/x",
              "stdout=/x,IOWeight=0.8",
              "\"IOWeight=0.8\"",
              "'IOWeight=0.8",
              "a 5\" disk IOWeight=0.8",
              "IOWeight=0.8\"",
              "note=\"oops IOWeight=0.8",
              "project=x IOWeight=0.8 owner=y",
              "run #42 IOWeight=0.8",
              "#42 IOWeight=0.8",
              "see https://example.org/a?b=c#d IOWeight=0.8",
              "(IOWeight=0.8)",
              "It has IOWeight=0.8.",
              "IOWeight=0.8 - rerun",
              "IOWeight=0.8 2024 data",
              "IOWeight=0.8, 3rd try",
              "IOWeight=0.8 (2nd try)",
              "iogate:IOWeight=0.8",
              "[prod] IOWeight=0.8",
              "set={a IOWeight=0.8",
              "mood=:( IOWeight=0.8",
              "a|IOWeight=0.8|b",
              "IOWeight=0.8 # heavy",
              "IOWeight=0.8 // heavy",
              "/data/*/x IOWeight=0.8 /y/*/",
              R"({"note": "IOWeight=0.8"})",
              "{IOWeight=0.8}",
              "a= IOWeight=0.8",
              "\xE2\x80\x9CIOWeight=0.8\xE2\x80\x9D",
              "IOWeight=0.8 => heavy",
              "note=see,IOWeight=0.8",
              "x=(IOWeight=0.8)",
              "x=\"a\" IOWeight=0.8",
              "*** IOWeight=0.8 *** rerun"},
             "0.8");
  expect({
      {R"(5" IOWeight=1; StorageElement="se1")", "1 se=se1"},
      {R"(note="oops IOWeight=1; InputData={"/a"})", "1 /a"},
      {"StorageElement=se1,stdout=/x", "se=se1"},
      {"InputData=/a,stdout=/x", "/a"},
      {"use StorageElement=se1, please (JobType=merge).", "se=se1 type=merge"},
      {"IOWeight=1,stdout=2.log", "1"},
      {"IOWeight = 1 StorageElement=se1\n", "1 se=se1"},
      {"InputData=root://h//a?x=1&JobType=b IOWeight=1", "1 //h/a"},
  });
}

TEST(tags, other_comments_are_untagged) {
  expect_all(
      {"", "rule_align_wildcards_IOWeight=7", "https://example.org/run?IOWeight=7&CPUWeight=x",
       R"({"Reaper":{"IOWeight":"90"}})", "JS1:H4sIAAAA==", "MyIOWeight=7", "IOWeightMax=7",
       "other.IOWeight=7", "--IOWeight=7", "/scan/IOWeight=7/out", "IOWeight",
       "the IOWeight is high", R"(Arguments="-p IOWeight=7; x")",
       "Requirements = a && IOWeight == 7;", R"(Rank = member("x; IOWeight=7", y);)",
       "{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{ a={"},
      "");
}

TEST(tags, comments_and_nested_ads_do_not_count) {
  expect_all(
      {"# IOWeight=0.9\nIOWeight=0.2;", "// was: IOWeight=0.9\rIOWeight=0.2",
       "IOWeight=0.2; #IOWeight=0.9", "IOWeight=0.2 # not IOWeight=0.9\n",
       "/* IOWeight=0.9;\n */ IOWeight=0.2", "A=\"#1 //x\"; IOWeight=0.2;\n",
       "IOWeight=0.2; Nodes={[IOWeight=0.9; InputData=\"/a\"]}",
       R"(OutputData={[OutputFile="a"; StorageElement="se2"]}; IOWeight=0.2)",
       "Arguments = run -p InputData=/a;\nIOWeight = 0.2;", "# it's \"odd\nIOWeight=0.2\nA=\"b\"",
       "A = \"C:\\dir\\\";\nIOWeight = 0.2;\nB = \"x\";"},
      "0.2");
}

TEST(tags, a_wrong_number_is_never_read_as_another) {
  for (const std::string_view value : Texts{"1.5",         "-0.1",          "high",
                                            "0,8",         "0, 8",          "0 ,8",
                                            "0.8,0.9",     "0.8 0.9",       "0 .8",
                                            "0. 8",        "0'8",           "0:8",
                                            "0;8",         "80%",           "1 %",
                                            "1 percent",   "1/2",           "1 / 2",
                                            "1 - 0.2",     "1 - CPUWeight", "0.5 * x",
                                            "0.5 + 0.1",   "0.2-0.8",       "0.2 to 0.8",
                                            "0.2 or 0.8",  "1 e-1",         "1e",
                                            "0x1",         "0.8f",          "0.8.1",
                                            "nan",         "inf",           "1e999",
                                            "\"\"",        "\"0,8\"",       "\"0.8",
                                            "\"0.5\" * 2", "\"0\".8",       "{0.8}",
                                            "true",        "=0.8",          "0.5 > x ? 1 : 0",
                                            "0\u066B8",    "0\uFF0C8",      "1\xEF\xBC\x85",
                                            "$W",          "1 out of 10",   "0.5+x",
                                            "0.5 + x"}) {
    const std::string result = summary("ioweight=" + std::string(value));
    ck_assert_msg(
        result.starts_with("refused: IOWeight=") && result.ends_with("0 to 1, such as 0.8"),
        "<%s> gave <%s>", std::string(value).c_str(), result.c_str());
  }
}

TEST(tags, a_refusal_names_attribute_value_and_what_is_allowed) {
  expect({
      {"IOWeight=0,8; a=b",
       "refused: IOWeight=0,8 is not valid: it must be one number from 0 to 1, such as 0.8"},
      {"CPUWeight= StorageElement=a",
       "refused: CPUWeight has no value: it must be one number from 0 to 1, such as 0.8"},
      {"IOWeight=1; IOBound=yes", "refused: IOBound=yes is not valid: it must be true or false"},
      {"ioIntensity=5 MB/s",
       "refused: ioIntensity=5 MB/s is not valid: it must be one number of kB/s per core, 0 or "
       "more"},
      {"IOWeight=0.2 IOWeight=0.8",
       "refused: IOWeight is ambiguous: it is given as 0.2 and as 0.8; only one value is allowed"},
      {"IOBound=true; CPUBound=true",
       "refused: IOBound=true contradicts CPUBound=true: give one of them, or IOWeight"},
  });
  ASSERT_CONTAINS(summary("InputData={\"/a\", \"/b"), "lacks a closing bracket");
  ASSERT_CONTAINS(summary("StorageElement=a; StorageElement=b"), "StorageElement is ambiguous");
  ASSERT_CONTAINS(summary("InputKeys=\"short\""), "refused: InputKeys=");
  ASSERT_CONTAINS(summary(R"(InputData="/a", "/b")"), "refused: InputData=");
  ASSERT_CONTAINS(summary("ioIntensity=1,000"), "refused: ioIntensity=1,000");
}

TEST(tags, messages_hold_no_credentials) {
  for (const std::string_view text :
       Texts{"InputData={\"https://h/a?authz=SECRET\"", "IOWeight=https://u:SECRET@h/a",
             "StorageElement=\"h/a?t=SECRET\"", "IOWeight=1 2 root://SECRET@h//a",
             "InputData=\"davs://h/a#SECRET", "StorageElement=\"u:SECRET@h\""}) {
    const std::string result = summary(text);
    ck_assert_msg(result.starts_with("refused") && result.find("SECRET") == std::string::npos, "%s",
                  result.c_str());
  }
}

TEST(tags, reads_the_sites_own_attributes) {
  const std::vector<std::string> site{"MetadataWeight", "WanWeight"};
  const Tag tag = read_tag("wanweight=0.25", site);
  ck_assert(!tag.io_weight && !tag.site_weights.at(0) && tag.site_weights.at(1) == 0.25);
  ck_assert_uint_eq(read_tag("nothing", site).site_weights.size(), 2);
  ASSERT_CONTAINS(unit::error_of([&] { read_tag("MetadataWeight=2", site); }), "MetadataWeight=2");
  ASSERT_TEXT(summary("MetadataWeight=2"), "");
}

TEST(tags, states_its_limits) {
  const auto nested = [](std::size_t depth) {
    return summary("InputData=" + repeated("{", depth) + "/a" + repeated("}", depth));
  };
  ASSERT_TEXT(nested(jdl::kMaxNesting), "/a");
  ASSERT_CONTAINS(nested(jdl::kMaxNesting + 1), "nest more than 32 deep");
  ASSERT_CONTAINS(summary(std::string(jdl::kMaxBytes + 1, ' ')), "longer than 4194304 bytes");
  ASSERT_CONTAINS(summary("IOWeight=1;" + repeated("a={;", 9)), "never close");
  ASSERT_CONTAINS(summary(std::string_view("I\0O\0", 4)), "UTF-8");
}

// With quadratic work, any of these would take hours instead of a fraction of a second.
TEST(tags, long_repetitive_text_is_read) {
  for (const std::string_view piece :
       Texts{"a", " ", "a=\"", "/* ", "# ", "a:", "(", "a=b ", "\"", "x=(\"a", "\xC2\xA0"}) {
    const std::string filler = repeated(piece, (1 << 18) / piece.size());
    ASSERT_TEXT(summary("IOWeight=1; " + filler), "1");
    ASSERT_TEXT(summary("IOWeight=1; x=y " + filler + "\n"), "1");
  }
}

TEST(tags, any_prose_leaves_the_tag_as_it_is) {
  const std::vector<std::string_view> words{"rerun",
                                            "it's",
                                            "\"",
                                            "'",
                                            "5\"",
                                            "(new)",
                                            "[x]",
                                            "a=b",
                                            "https://h/p?IOWeight=9",
                                            "my_IOWeight=3",
                                            "#7",
                                            "caf\xC3\xA9",
                                            "{",
                                            "}",
                                            "ok,",
                                            "done.",
                                            ",stdout=/o",
                                            "50%",
                                            "-v",
                                            "&",
                                            ":)",
                                            "a/b"};
  std::mt19937 random(1);
  const auto prose = [&] {
    std::string text = "note";
    for (auto count = random() % 6; count > 0; --count)
      text += fmt::format(" {}", words[random() % words.size()]);
    return text;
  };
  for (int round = 0; round < 3000; ++round) {
    const double weight = static_cast<double>(random() % 1001) / 1000;
    std::vector<std::string> parts{fmt::format("IOWeight={}", weight), "StorageElement=\"se1\"",
                                   "InputData={\"lfn:/a\", \"/b\"}"};
    std::shuffle(parts.begin(), parts.end(), random);
    const std::string before = prose();
    const std::string tag = join(parts, random() % 2 == 0 ? "; " : " ");
    expect(
        {{fmt::format("{} {} {}", before, tag, prose()), fmt::format("{} se=se1 /a /b", weight)}});
  }
}

TEST_OF_DATA(tags, reads_public_jdl_files, "jdl") {
  const std::string folder = unit::data_folder() + "jdl/";
  expect({{"cream_emi_ui", ""},
          {"cream_hash_comment", "type=Normal"},
          {"dirac_api_unquoted",
           "type=User /lhcb/data/data1 /lhcb/data/data2 /lhcb/data/data3 /lhcb/data/data4 "
           "/lhcb/data/data5 /lhcb/data/data6"},
          {"dirac_dask_2", ""},
          {"dirac_doc_data_0", "/vo.formation.idgrilles.fr/user/u/user1/test.txt"},
          {"dirac_doc_param", ""},
          {"dirac_surf_first", ""},
          {"dirac_surf_parametric", ""},
          {"glite_ce_info", ""},
          {"glite_collection", ""},
          {"glite_dag", ""},
          {"glite_datareq", "/grid/lsgrid/user3/test.txt"},
          {"glite_emi_ui", ""},
          {"glite_hash_in_string", ""},
          {"glite_parametric", "type=parametric"},
          {"glite_rank", ""},
          {"surf_collectionsparametric_parametric", "type=Parametric"},
          {"surf_dmlargefiles_inputoutputdata", "/grid/tutor/mooc/test.txt"},
          {"surf_fractals_dirac_fractals", ""},
          {"surf_multicore_compiled", "type=Normal"}},
         [&](std::string_view name) {
           const std::string text =
               read_file(fmt::format("{}{}.jdl", folder, name), jdl::kMaxBytes);
           return std::string(jdl::scan(text).prose) + summary(text);
         });
}

TEST(file_name, spellings_of_one_file_agree) {
  for (const std::string_view name : Texts{"/vo/A", "lfn:/vo/A", "LFN://vo//./A/",
                                           " /vo/A?authz=x ", "file:///vo/A", "file:/vo/A"}) {
    expect({{name, "/vo/A"}}, normalised);
  }
  for (const std::string_view name :
       Texts{"root://se//vo/A", "ROOT://SE:1094///vo/./A?authz=x", "xroot://u:p@se//vo/A",
             "davs://se:443/vo/%41", "https://se/vo/A#x", "gsiftp://se:2811/vo/A", "srm://se/vo/A",
             "srm://se:8443/srm/managerv2?SFN=/vo/A&t=x", "root://cache//root://u@se//vo/A"}) {
    expect({{name, "//se/vo/A"}}, normalised);
  }
}

TEST(file_name, different_files_stay_apart) {
  expect({{"root://se:1095//a", "//se:1095/a"},
          {"root://[::1]:1094//a", "//[::1]/a"},
          {"root://se//%31", "//se/%31"},
          {"https://se/%2531", "//se/%31"},
          {"/a/../b", "/a/../b"},
          {"LFN:name", "name"},
          {"mc16:a.root", "mc16:a.root"},
          {"GUID:AB-12", "guid:ab-12"}},
         normalised);
}

TEST(file_name, patterns_name_no_file) {
  for (const std::string_view name :
       Texts{"", " ", "lfn:", "/a/*.root", "/a/?.root", "/a_PARAM_", "/a%s", "%(InputData)s",
             "/$USER/a", "SB:se|/a", "https://se/a%0Ab", "https://u:pass/word@se/a"}) {
    expect({{name, "(none)"}}, normalised);
  }
}

TEST(file_name, a_rucio_path_is_reduced_only_if_its_hash_verifies) {
  expect({{"/rucio/mc16/20/be/a.root", "mc16:a.root"},
          {"root://se//rucio/user/jdoe/03/6c/a-name-so-long-that-the-sum-needs-two-blocks.root",
           "//se/user.jdoe:a-name-so-long-that-the-sum-needs-two-blocks.root"},
          {"/rucio/mc16/00/00/a.root", "/rucio/mc16/00/00/a.root"}},
         normalised);
}

TEST(file_name, keys_survive_their_encoding) {
  // Queued jobs hold such keys, so this value must never change.
  ASSERT_TEXT(encode_file_key(file_key("/vo/a")), "AdIEogC0Io9");
  std::mt19937_64 random(2);
  for (int round = 0; round < 1000; ++round) {
    const std::vector<FileKey> keys{random(), random() >> (round % 64)};
    ck_assert(decode_file_keys(encode_file_key(keys[0]) + encode_file_key(keys[1])) == keys);
  }
  for (const std::string_view text : Texts{"AAAA", "AAAAAAAAAA!", "zAAAAAAAAAA"})
    ck_assert(!decode_file_keys(text));
}
