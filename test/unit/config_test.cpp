#include "common/config/config.hpp"

#include "common/config/last_good.hpp"
#include "unit.hpp"

using namespace iogate;

namespace {
std::string problem(const std::string& text) {
  return unit::error_of([&] { read_config(text, "f.conf"); });
}

std::string settings_problem(const std::string& text) {
  return unit::error_of([&] { read_settings(text, "slurm.conf:9"); });
}
}  // namespace

TEST(config, reads_a_file_however_it_was_typed) {
  for (const char* text : {
           "PollInterval=2\nStorageName=se1 Slots=8 Prefix=/a,/b\n",
           "\xEF\xBB\xBFPollInterval=2\r\n\r\nStorageName=se1 Slots=8 Prefix=/a,/b",
           "PollInterval=2\rStorageName=se1 Slots=8 Prefix=/a,/b\r",
           "# site\n  pollinterval = 2 # two\nSTORAGENAME=se1\tSLOTS=8.0 prefix=\"/a/, /b\"\n",
           "StorageName=se1 \\\n  Prefix=/a, /b \\ # paths\n  Slots='8'\nPollInterval=2",
           "PollInterval=2 PollInterval=2\nStorageName=se1 Slots=8 Prefix=/a,/b",
           "Slots=8 StorageName=se1 Prefix=/a,/b, \nPollInterval=2e0",
       }) {
    const Config config = read_config(text, "f.conf");
    ck_assert_double_eq(config.poll_interval.count(), 2);
    ck_assert_uint_eq(config.resources.size(), 1);
    ck_assert(config.resources[0].slots == 8.0);
    ck_assert(config.default_storage == 0);
    ck_assert_uint_eq(config.resources[0].paths.size(), 2);
    ASSERT_TEXT(config.resources[0].paths[0].prefix.path, "/a");
    ASSERT_TEXT(config.resources[0].paths[1].prefix.path, "/b");
  }
}

TEST(config, a_mount_alone_is_a_whole_line) {
  const Config config = read_config("JobService=ctl1:7700\nStorageName=scratch Mount=/scratch", "");
  ck_assert_uint_eq(config.resources.size(), 2);
  ck_assert(config.default_storage == 0);
  ASSERT_TEXT(config.resources[1].name, "scratch.metadata");
  ck_assert(config.resources[0].metadata_at == 1 && config.resources[1].metadata_of == 0);
  for (const ResourceConfig& resource : config.resources) {
    ck_assert(resource.monitor.is_guarded_by_nodes());
    ck_assert(resource.control.kind == ControllerKind::kAuto);
  }
}

TEST(config, fixed_slots_alone_hold_jobs_unless_a_monitor_is_named) {
  const std::string line = "JobService=ctl1:7700\nStorageName=scratch Mount=/scratch Slots=8";
  const Config fixed = read_config(line, "");
  ck_assert_uint_eq(fixed.resources.size(), 1);
  ck_assert(fixed.resources[0].monitor.is_nodes() && !fixed.is_guarded_by_nodes());
  const Config named = read_config(line + " Monitor=Nodes", "");
  ck_assert(named.resources[0].monitor.is_guarded_by_nodes());
  ck_assert(named.resources[0].control.kind == ControllerKind::kThreshold);
  ck_assert(!read_config(line + " Monitor=none", "").resources[0].monitor.is_nodes());
}

TEST(config, names_the_file_line_and_cause) {
  const std::string se = "StorageName=a Slots=1";
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"\n\nStorageName=a Slots=0,5", "f.conf:3: Slots=0,5 must be a number"},
           {"StorageName=a \\\n Slots=nan", "f.conf:2: Slots=nan"},
           {"StorageName=a", "f.conf:1: a needs Slots="},
           {"StorageName=a Mount=/a", "f.conf:1: a needs Slots=, a Monitor=, or JobService="},
           {"StorageName=a Mount=/a Monitor=nodes", "Monitor=nodes needs JobService="},
           {"JobService=h:1\nStorageName=a Monitor=nodes", "f.conf:2: Monitor=nodes needs"},
           {se + " Monitor=nodes\nServerName=s Storage=a", "takes no ServerName line"},
           {"JobService=h:1\nStorageName=a Mount=/a\nStorageName=a.metadata Slots=1",
            "f.conf:2: the name a.metadata is needed for the look-ups on a"},
           {se + " Hihg=2", "f.conf:1: unknown key Hihg"},
           {se + " Slots=2", "Slots is given twice"},
           {se + " Low=2 High=1", "Low=2 is above"},
           {se + " Default= Low=1", "Default has no value"},
           {se + "\nStorageName=A Slots=1", "f.conf:2: A is defined already"},
           {se + " Default=yes\nStorageName=b Slots=1 Default=yes", "only one SE"},
           {se + " Shares=x:70,y:40", "add up to 110"},
           {se + " Shares=x:0.5", "VO:PERCENT"},
           {se + " Prefix=relative", "absolute path"},
           {se + "\nRuleName=r Storage=b", "f.conf:2: Storage=b is not defined"},
           {"RuleName=r Account=x", "a rule needs"},
           {"ResourceName=m Slots=1", "needs Tag="},
           {"StorageName=\"a b\" Slots=1", "letters, digits"},
           {"StateDir=\"/a", "quote after StateDir is not closed"},
           {"PollInterval=5s", "without a unit"},
           {"PollInterval=9\nStaleAfter=5", "f.conf:2: StaleAfter must be longer"},
           {"Settings of our site\n" + se, "f.conf:1: expected Key=Value"},
           {std::string("a\0=\0", 4), "UTF-8"},
       }) {
    ASSERT_CONTAINS(problem(text), message);
  }
}

TEST(config, what_only_looks_right_is_refused_with_its_cause) {
  const std::string se = "StorageName=a Slots=8 ";
  for (const char* keys : {"Mount=/data\u00a0Brake=yes", "Mount=/data \u00a0Brake=yes",
                           "Mount\u202f=/data", "Mount=/data\u200b"})
    ASSERT_CONTAINS(problem(se + keys), "f.conf:1: has a no-break space");
  for (const char* keys : {"Mount=/data;/scratch", "Hosts=a;b", "Mount=/data:/scratch"})
    ASSERT_CONTAINS(problem(se + keys), "with commas");
  ASSERT_CONTAINS(problem("RuleName=r Partition=\u201cdaq\u201d IOWeight=1"), "curly quote");
  ASSERT_TEXT(
      read_config(se + "Mount='/a\u00a0b' # \u201cso\u201d", "").resources[0].traffic.mounts[0],
      "/a\u00a0b");
  ASSERT_TEXT(read_config("RuleName=r Comment=a;b IOWeight=1", "").rules[0].comments[0], "a;b");
  for (const char* keys : {"OptimalStreams=8", "Monitor=nodes OptimalLoad=1"})
    ASSERT_CONTAINS(problem(se + keys), "needs a Monitor");
}

TEST(config, keeps_a_stray_token_out_of_its_message) {
  ck_assert(problem("https://host/x?authz=SECRET").find("SECRET") == std::string::npos);
}

TEST(config, refuses_a_file_past_its_limits) {
  std::string text;
  for (int i = 0; i <= 1000; ++i) text += "RuleName=r IOWeight=1\n";
  ASSERT_CONTAINS(problem(text), "f.conf:1001: more than 1000");
}

TEST(config, takes_its_own_keys_from_scheduler_parameters) {
  const Settings settings =
      read_settings("bf_continue,IOGATE_Mode=Observe,sched_interval=5,iogate_high=0.5", "");
  ck_assert(settings.mode == Mode::kObserve);
  ck_assert_double_eq(settings.high, 0.5);
  ck_assert_double_eq_tol(settings.low, 0.3, 1e-9);
  ASSERT_CONTAINS(settings_problem("iogate_low=0,6"), "decimal comma");
  ASSERT_CONTAINS(settings_problem("iogate_low=2"), "slurm.conf:9: iogate_low=2 is above");
  ASSERT_CONTAINS(settings_problem("iogate_same_file=1.5"), "whole number");
  ASSERT_CONTAINS(settings_problem("iogate_mode"), "has no value");
}

TEST(config, the_first_releases_copy_of_the_last_good_one_opens) {
  const char* source = secure_getenv("IOGATE_SOURCE");
  ck_assert_ptr_nonnull(source);
  const std::optional<Config> config = load_saved_config(
      {"/etc/slurm/slurm.conf", "", std::string(source) + "/test/stored/0f3a6e7"});
  ck_assert_uint_eq(config.value().resources.size(), 3);
  ASSERT_TEXT(config->resources[1].name, "tuned");
}
