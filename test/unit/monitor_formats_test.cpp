#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include "common/util/file.hpp"
#include "folder.hpp"
#include "monitor/sources/exposition.hpp"
#include "monitor/sources/formats.hpp"
#include "monitor/sources/metric.hpp"
#include "node/cgroup/io_bytes.hpp"
#include "unit.hpp"

using namespace iogate;
using unit::error_of;

namespace {

std::string vector_of(std::initializer_list<const char*> values) {
  std::string series;
  for (const char* value : values) {
    series +=
        fmt::format(R"({}{{"metric":{{}},"value":[17,"{}"]}})", series.empty() ? "" : ",", value);
  }
  return R"({"status":"success","data":{"resultType":"vector","result":[)" + series + "]}}";
}

std::string prometheus_error(long status, const std::string& body) {
  return error_of([&] { prometheus_values(status, body); });
}

constexpr std::string_view kPage =
    "# HELP sent_bytes Not a TYPE line: sent_bytes gauge\n"
    "# TYPE sent_bytes counter\n"
    "sent_bytes{pool=\"a\",note=\"x} 9 \\\"y\\\"\"} 1e3\n"
    "sent_bytes{ pool = \"b1\", } 20 1700000000000\r\n"
    "sent_bytes_max 7\n"
    "\n"
    "# TYPE queue_total gauge\n"
    "queue_total 3\n"
    "reads_total 4\n"
    "# TYPE wait summary\n"
    "wait_sum 5\n"
    "broken{a=\"1\"} NaN\n"
    "last 6";

/// The values, each with a "c" if it is a counter.
std::string selected(std::string_view selector) {
  std::string text;
  for (const Series& series : SeriesSelector(selector).select(kPage)) {
    text += fmt::format("{:g}{} ", series.value, series.is_counter ? "c" : "");
  }
  return text;
}

std::string xrootd_reply(std::string_view role) {
  return fmt::format(
      R"(<statistics tod="90" tos="50"><stats id="poll"><in>7</in></stats>)"
      R"(<stats id="link"><num>9</num><in>100</in><out>5000000000</out></stats>)"
      R"(<stats id="ofs"><role>{}</role><opr>3</opr><opw>2</opw></stats></statistics>)",
      role);
}

Json queue(int active, int queued, int limit) {
  return Json::object({{"active", active}, {"queued", queued}, {"maxActive", limit}});
}

Json pool(int webdav_active, int webdav_queued) {
  return Json::object(
      {{"mover", queue(webdav_active + 10, webdav_queued, 120)},
       {"extendedMoverHash", Json::object({
                                 {"regular", queue(10, 0, 100)},
                                 {"off", queue(0, 4, 0)},
                                 {"webdav", queue(webdav_active, webdav_queued, 20)},
                             })}});
}

}  // namespace

TEST(monitor, json_pointers) {
  const Json document =
      Json::parse(R"({"a/b": {"~1": [1, {"": "2.5"}]}, "0": 3, "n": null, "m": -1, "s": "NaN"})");
  ck_assert_double_eq(figure_at(document, "/a~1b/~01/0"), 1);
  ck_assert_double_eq(figure_at(document, "/a~1b/~01/1/"), 2.5);
  ck_assert_double_eq(figure_at(document, "/0"), 3);
  for (const char* pointer : {"", "/n", "/none", "/a~1b/~01/2", "/a~1b/~01/-", "/0/0"}) {
    ASSERT_CONTAINS(error_of([&] { figure_at(document, pointer); }), "no number");
  }
  ASSERT_CONTAINS(error_of([&] { figure_at(document, "/m"); }), "negative");
  ASSERT_CONTAINS(error_of([&] { figure_at(document, "/s"); }), "not a finite number");
}

TEST(monitor, prometheus_answers) {
  ck_assert((prometheus_values(200, vector_of({"0", "1e-1"})) == std::vector{0.0, 0.1}));
  ASSERT_CONTAINS(prometheus_error(200, vector_of({})), "no series");
  ASSERT_CONTAINS(prometheus_error(200, vector_of({"1", "NaN"})), "NaN");
  ASSERT_CONTAINS(prometheus_error(200, vector_of({"+Inf"})), "Inf");
  ASSERT_CONTAINS(prometheus_error(200, vector_of({"-2"})), "negative");
  ASSERT_CONTAINS(prometheus_error(502, "<html>Bad gateway</html>"), "HTTP status 502");
  ASSERT_CONTAINS(prometheus_error(500, vector_of({"1"})), "HTTP status 500");
  ASSERT_CONTAINS(prometheus_error(400, R"({"status":"error","error":"unclosed"})"), "unclosed");
}

TEST(monitor, prometheus_warnings_of_missing_data) {
  const auto with_warning = [](const char* warning) {
    return fmt::format(R"({{"warnings":["{}"],{})", warning, vector_of({"1"}).substr(1));
  };
  ASSERT_CONTAINS(prometheus_error(200, with_warning("store b is down")), "store b is down");
  ck_assert_uint_eq(prometheus_values(200, with_warning("PromQL info: not a counter")).size(), 1);
}

TEST(monitor, age_query_names_every_named_selector_and_nothing_else) {
  const auto selectors = [](const std::string& query) {
    const std::string age = prometheus_age_query({query}, Seconds(150));
    std::string found;
    for (std::size_t at = 0; (at = age.find("timestamp(", at)) != std::string::npos;) {
      at += std::string_view("timestamp(").size();
      found += age.substr(at, age.find(")), \"n\"", at) - at) + ';';
    }
    return found;
  };
  ASSERT_TEXT(selectors("load"), "load;");
  ASSERT_TEXT(selectors("sum by (se) (rate(b:out {x=\"}\"}[5m:1s] offset 1h)) / 1.5e9"),
              "b:out{x=\"}\"};");
  ASSERT_TEXT(selectors("a / on(i) group_left(j) b > bool 0 or {job='z'} unless a"), "a;b;");
  ASSERT_TEXT(selectors("label_replace(max(a) without (i), \"b\", \"c\\\" d\", \"\", \"\")"), "a;");
  ASSERT_TEXT(prometheus_age_query({"vector(1) + time()", ""}, Seconds(150)), "");
}

TEST(monitor, a_latency_is_the_ratio_of_two_rates_for_each_set_of_labels) {
  const auto page = [](int seconds, int count) {
    return fmt::format(
        "# TYPE t summary\nt_sum{{d=\"a\"}} {}\nt_sum{{d=\"b\"}} 7\n"
        "t_count{{d=\"b\"}} 9\nt_count{{d=\"a\"}} {}\n",
        seconds, count);
  };
  Metric latency("t_sum / t_count", Seconds(0));
  const auto at = [&](int time, const std::string& text) {
    return latency.values(text, Time(Seconds(time)), Seconds(0));
  };
  ASSERT_CONTAINS(error_of([&] { at(1, page(100, 1000)); }), "second sample");
  ck_assert(at(3, page(110, 1040)) == (std::vector{0.25, 0.0}));
  ASSERT_CONTAINS(error_of([&] { at(5, "t_sum{d=\"c\"} 1\nt_count 1"); }), "has the labels");
  ASSERT_CONTAINS(error_of([] { Metric("a + b / c", Seconds(0)); }), "one selector on each side");
}

TEST(monitor, an_absent_series_is_zero_only_on_request) {
  const auto read = [](const char* selector) {
    return Metric(selector, Seconds(0)).values(kPage, Time(), Seconds(0));
  };
  ck_assert(read("none or 0") == std::vector{0.0} && read("a / b or vector(0)") == read("a or 0"));
  ck_assert(read("none + last or 0") == std::vector{6.0});
  ASSERT_CONTAINS(error_of([&] { read("none"); }), "add 'or 0'");
}

TEST(monitor, a_gauge_that_looks_like_a_counter_is_warned_of) {
  const auto warning = [](const std::string& name, const char* selector, double first, int step) {
    Metric metric(fmt::format(fmt::runtime(selector), name), Seconds(0));
    for (int poll = 0; poll < 20; ++poll) {
      metric.values(fmt::format("# TYPE {0} gauge\n{0} {1}", name, first + poll * step),
                    Time(Seconds(poll)), Seconds(0));
    }
    return metric.warning();
  };
  ASSERT_CONTAINS(warning("sent_total", "{}", 5, 0), "write rate(sent_total)");
  ASSERT_CONTAINS(warning("sent", "{}", 1e12, 0), "looks like a counter");
  ASSERT_CONTAINS(warning("sent", "{}", 5, 1), "looks like a counter");
  ASSERT_TEXT(warning("sent", "{}", 5, 0) + warning("sent_total", "{}", 50, -1), "");
  ASSERT_TEXT(warning("sent_total", "value({})", 5, 1), "");
}

TEST(monitor, series_selectors) {
  ASSERT_TEXT(selected("value(wait_sum)"), "5 ");
  ASSERT_TEXT(selected("sent_bytes"), "1000c 20c ");
  ASSERT_TEXT(selected("sent_bytes{pool!='a'}"), "20c ");
  ASSERT_TEXT(selected(R"(sent_bytes{note="x} 9 \"y\""})"), "1000c ");
  ASSERT_TEXT(selected("sent_bytes{pool=~\"a|b\"}"), "1000c ");
  ASSERT_TEXT(selected("sent_bytes{pool!~\"a|b\", note=\"\"}"), "20c ");
  ASSERT_TEXT(selected("queue_total + reads_total+wait_sum + last"), "3 4c 5c 6 ");
  ASSERT_TEXT(selected("rate(queue_total)"), "3c ");
  ck_assert(SeriesSelector("sent_bytes").select(kPage)[1].time == from_unix(1.7e9));
  ASSERT_CONTAINS(error_of([] { selected("last + sent"); }), "no series of sent");
  ASSERT_CONTAINS(error_of([] { selected("broken"); }), "NaN");
  ASSERT_CONTAINS(error_of([] { selected("last * 2"); }), "not part of a series selector");
  ASSERT_CONTAINS(error_of([] { selected("last / 2"); }), "expected a name at '2'");
  ASSERT_CONTAINS(error_of([] { selected("last{a=b}"); }), "quoted value");
  ASSERT_CONTAINS(error_of([] { selected("last{a=~'('}"); }), "not a regular expression");
}

TEST(monitor, xrootd_statistics) {
  const XrootdStats stats = parse_xrootd_stats(xrootd_reply("server"));
  ck_assert_double_eq(stats.started, 50);
  ck_assert_double_eq(stats.bytes, 5000000100);
  ck_assert_double_eq(stats.open_files, 5);
  const auto error = [](const std::string& xml) {
    return error_of([&] { parse_xrootd_stats(xml); });
  };
  ASSERT_CONTAINS(error(xrootd_reply("meta manager")), "redirector");
  ASSERT_CONTAINS(error("\n"), "not XRootD's");
  ASSERT_CONTAINS(error(xrootd_reply("server").substr(0, 150)), "not XRootD's");
  ASSERT_CONTAINS(error("<statistics tos='1'/>"), "no link/");
}

TEST(monitor, dcache_queues) {
  const Json group = Json::object(
      {{"costDataForPools", Json::object({{"a", pool(20, 10)}, {"b", pool(0, 0)}, {"down", {}}})}});
  const Figures all = dcache_figures(group, {}, {});
  ck_assert(all.load == 1.5 && all.streams == 40 && !all.throughput);
  ck_assert(dcache_figures(group, {}, Combine::mean()).load == 0.8);
  const Figures regular = dcache_figures(group, {"regular"}, {});
  ck_assert(regular.load == 0.1 && regular.streams == 20);
  const Json usage =
      Json::parse(R"({"poolData":{"detailsData":{"costData":)" + pool(5, 0).dump() + "}}}");
  ck_assert(dcache_figures(usage, {}, {}).load == 0.25);

  ASSERT_CONTAINS(error_of([&] { dcache_figures(group, {"off"}, {}); }), "named off");
  for (const char* reply : {R"({"costDataForPools":{}})", R"({"status":"404","title":"x"})"}) {
    ASSERT_CONTAINS(error_of([&] { dcache_figures(Json::parse(reply), {}, {}); }), "mover queue");
  }
}

TEST(monitor, cgroup_files) {
  ck_assert(cgroups::io_bytes(
                "8:0 rbytes=10 wbytes=20 rios=1 dbytes=400\n8:16 rbytes=3 wbytes=0\n") == 33);
  ck_assert(cgroups::io_bytes("8:0 Read 10\n8:0 Write 5\n8:0 Sync 15\n8:0 Total 15\nTotal 15\n") ==
            15);
  ck_assert(!cgroups::io_bytes("Total 0\n"));
  ck_assert_double_eq(cgroup_stall_seconds("some avg10=1.00 total=2000000\nfull avg10=0 total=5\n"),
                      2);
}

TEST(monitor, damaged_replies_give_figures_or_errors) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  const auto damaged = [&random](std::string text) {
    constexpr std::string_view kNoise = "\"'{}[]<>\\-e9 \n#=";
    for (int i = 0; i < 2; ++i) text[random() % text.size()] = kNoise[random() % kNoise.size()];
    return random() % 4 == 0 ? text.substr(0, random() % text.size()) : text;
  };
  int figures = 0;
  const auto expect_figure = [&figures](auto read) {
    try {
      ck_assert(read() >= 0);
      ++figures;
    } catch (const Error& error) {
      ck_assert_str_ne(error.what(), "");
    }
  };
  for (int round = 0; round < 1000; ++round) {
    expect_figure([&] { return prometheus_values(200, damaged(vector_of({"1", "25"})))[0]; });
    expect_figure([&] { return parse_xrootd_stats(damaged(xrootd_reply("server"))).bytes; });
    expect_figure(
        [&] { return SeriesSelector("sent_bytes").select(damaged(std::string(kPage)))[0].value; });
    prometheus_age_query({damaged("sum by (a) (rate(b{c=\"d\",e='f'}[5m]))")}, Seconds(150));
  }
  ck_assert_int_gt(figures, 0);
}

TEST_OF_DATA(monitor, captured_replies, "monitor") {
  const std::string folder = unit::data_folder() + "monitor/";
  const auto file = [&](const std::string& name) { return read_file(folder + name, kReplyLimit); };
  ck_assert_double_eq(parse_xrootd_stats(file("xrootd_stats_throttle_1busy.xml")).open_files, 3);
  ck_assert_double_eq(parse_xrootd_stats(file("xrootd_stats_plain_0idle.xml")).open_files, 0);
  ck_assert(dcache_figures(Json::parse(file("dcache_costdata_truncated.json")), {}, {}).load == 0);
  ck_assert(SeriesSelector("node_disk_io_time_seconds_total")
                .select(file("node_exporter.prom"))[0]
                .is_counter);
  ck_assert_double_eq(prometheus_values(200, file("prometheus_api_scalar.json"))[0], 1);
  for (const char* bad : {"empty", "error400", "inf", "matrix", "nan", "scalar_nan", "timeout"}) {
    const std::string body = file(fmt::format("prometheus_api_{}.json", bad));
    ck_assert(prometheus_error(200, body) != "(no exception)");
  }
}

TEST(monitor, bytes_on_a_volume_count_once) {
  const unit::Folder devices;
  std::filesystem::create_directories(devices.path + "/253:0/slaves/sda");
  replace_file(devices.path + "/253:0/slaves/sda/dev", "8:0\n", 0600);
  ck_assert(cgroups::io_bytes(
                "253:0 rbytes=10 wbytes=5\n8:0 rbytes=10 wbytes=5\n8:16 rbytes=1 wbytes=0\n",
                devices.path) == 16);
}
