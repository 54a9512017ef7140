// What "iogate setup" makes of a site's files, and what --undo leaves. No Slurm program runs here.

#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "folder.hpp"
#include "tools/setup/plan.hpp"
#include "unit.hpp"

using namespace iogate;
using namespace iogate::setup;
namespace fs = std::filesystem;

namespace {

const std::string kStock = "ClusterName=Big\nSlurmctldHost=ctl1\nSelectType=select/cons_tres\n";
/// With these, setup adds nothing that depends on this machine's users.
const std::string kSite = "MonitorUser=root\n";

/// A line of /proc/self/mountinfo.
std::string mount(int device, std::string_view point, std::string_view type,
                  std::string_view options = "rw") {
  return fmt::format("{0} 1 0:{0} / {1} rw - {2} server:/export {3}\n", device, point, type,
                     options);
}

/// A configuration folder. In its files' texts, OURS and SLURMS stand for the plugins' folders.
struct Site {
  explicit Site(const std::string& slurm_conf = kStock, const std::string& iogate_conf = kSite) {
    write("lib/job_submit_iogate.so", "");
    write("lib/select/select_cons_tres.so", "iogate plugin for Slurm 1");
    write("slurm.conf", slurm_conf);
    write("iogate.conf", iogate_conf);
  }

  std::string path(const std::string& name) const { return folder.path + "/" + name; }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories(fs::path(path(name)).parent_path());
    std::ofstream(path(name)) << replaced(text, "OURS", path("lib"));
  }

  std::string read(const std::string& name) const {
    if (!fs::exists(path(name))) return "(absent)";
    const std::string text = read_file(path(name), 1 << 20);
    return replaced(replaced(text, path("lib"), "OURS"), IOGATE_SLURM_PLUGINDIR, "SLURMS");
  }

  void edit(const std::string& name, const std::string& from, const std::string& to) const {
    ck_assert_msg(read(name).find(from) != std::string::npos, "no %s", from.c_str());
    write(name, replaced(replaced(read(name), from, to), "SLURMS", IOGATE_SLURM_PLUGINDIR));
  }

  Plan plan(Draft& draft, const Wishes& wishes = {}) const {
    return plan_setup(draft, SlurmConf(path("slurm.conf")),
                      {path("lib"), traffic::MountTable(mounts)}, wishes);
  }

  /// Returns the notes. A second run must find nothing to change.
  std::string apply(const Wishes& wishes = {}) const {
    Draft draft;
    const Plan made = plan(draft, wishes);
    std::vector<Run> runs = read_journal(draft, path("iogate-setup.json"));
    runs.push_back(made.run);
    write_journal(draft, path("iogate-setup.json"), runs);
    draft.commit();
    Draft again;
    plan(again, wishes);
    ASSERT_TEXT(again.diff(), "");
    return join(made.notes, "\n");
  }

  std::string undo() const {
    Draft draft;
    const std::vector<Run> runs = read_journal(draft, path("iogate-setup.json"));
    const std::vector<std::string> notes = plan_undo(draft, SlurmConf(path("slurm.conf")), runs);
    write_journal(draft, path("iogate-setup.json"), {});
    draft.commit();
    return join(notes, "\n");
  }

  static std::string replaced(std::string text, const std::string& from, const std::string& to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size())
      text.replace(at, from.size(), to);
    return text;
  }

  unit::Folder folder;
  std::string mounts = mount(1, "/", "ext4");
};

}  // namespace

TEST(setup, a_stock_site_gets_the_gate_in_observe_mode) {
  const Site site;
  ASSERT_CONTAINS(site.apply(), "no network mount");
  ASSERT_TEXT(site.read("slurm.conf"), kStock +
                                           "PluginDir=OURS:SLURMS\nJobSubmitPlugins=iogate\n"
                                           "BurstBufferType=burst_buffer/iogate\n"
                                           "SchedulerParameters=iogate_mode=observe\n");
  ASSERT_TEXT(site.read("plugstack.conf"), "optional OURS/spank_iogate.so service=ctl1:7700\n");
  ASSERT_TEXT(site.read("iogate.conf"), kSite + "JobService=ctl1:7700\n");
  ASSERT_TEXT(site.undo(), "");
  ASSERT_TEXT(site.read("slurm.conf") + site.read("iogate.conf"), kStock + kSite);
  ASSERT_TEXT(site.read("plugstack.conf") + site.read("iogate-setup.json"), "(absent)(absent)");
}

TEST(setup, a_list_is_extended_however_it_is_written) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"jobsubmitplugins = lua  # ours\n", "jobsubmitplugins = lua,iogate  # ours\n"},
      {"JobSubmitPlugins=lua#caf\xe9\n", "JobSubmitPlugins=lua,iogate#caf\xe9\n"},
      {"\tJobSubmitPlugins=\"lua\"\n", "\tJobSubmitPlugins=\"lua,iogate\"\n"},
      {"JobSubmitPlugins=\"\"\n", "JobSubmitPlugins=\"iogate\"\n"},
      {"JobSubmitPlugins=a,\\ # one\nb\n", "JobSubmitPlugins=a,\\ # one\nb,iogate\n"},
      {"JobSubmitPlugins=a\nJobSubmitPlugins=a\n#JobSubmitPlugins=c\n",
       "JobSubmitPlugins=a\nJobSubmitPlugins=a,iogate\n#JobSubmitPlugins=c\n"},
      {"JobSubmitPlugins=job_submit/iogate,a\n", "JobSubmitPlugins=job_submit/iogate,a\nPluginDir"},
      {"JobSubmitPlugins=lua", "JobSubmitPlugins=lua,iogate\nPluginDir"},
      {"MaxJobCount=9 \\", "MaxJobCount=9 \\\n\nPluginDir"},
      {"PluginDir=/a:/b\n", "PluginDir=OURS:/a:/b\n"},
      {"BurstBufferType=burst_buffer/none\n", "BurstBufferType=burst_buffer/iogate\n"},
      {"SchedulerParameters=defer\n", "SchedulerParameters=defer,iogate_mode=observe\n"}};
  for (const auto& [before, after] : cases) {
    const Site site(kStock + before);
    site.apply();
    ASSERT_CONTAINS(site.read("slurm.conf"), kStock + after);
    site.undo();
    ASSERT_TEXT(site.read("slurm.conf"), kStock + before);
  }
}

TEST(setup, a_key_is_changed_in_the_file_that_slurm_takes_it_from) {
  const Site site(kStock + "SchedulerParameters=lost\nINCLUDE etc/%c.conf # ours\n");
  site.write("etc/big.conf", "Include " + site.path("last.conf") + "\n");
  site.write("last.conf", "SchedulerParameters=defer\n");
  site.apply();
  ASSERT_TEXT(site.read("last.conf"), "SchedulerParameters=defer,iogate_mode=observe\n");
  ck_assert(site.read("slurm.conf").find("iogate_mode") == std::string::npos);
  Draft draft;
  ASSERT_CONTAINS(SlurmEditor(draft, site.path("slurm.conf")).flattened(),
                  "=lost\nSchedulerParameters=defer,iogate_mode=observe\nPluginDir=");
  site.undo();
  ASSERT_TEXT(site.read("last.conf"), "SchedulerParameters=defer\n");
}

TEST(setup, crlf_stays_and_is_kept_out_of_the_node_plugins_last_option) {
  const Site site(Site::replaced(kStock, "\n", "\r\n"), "MonitorUser=root\r\n");
  site.write("plugstack.conf", "# none\r\n");
  site.apply();
  ASSERT_CONTAINS(site.read("slurm.conf"), "\r\nJobSubmitPlugins=iogate\r\n");
  ASSERT_TEXT(site.read("iogate.conf"), "MonitorUser=root\r\nJobService=ctl1:7700\r\n");
  ASSERT_TEXT(site.read("plugstack.conf"),
              "# none\r\noptional OURS/spank_iogate.so service=ctl1:7700 #\r\n");
  site.write("plugstack.conf", "# none\roptional spank_iogate.so\r");
  ASSERT_CONTAINS(unit::error_of([&] { site.apply(); }), "its lines end in CR");
}

TEST(setup, the_wrapper_is_taken_if_the_burst_buffer_slot_is) {
  const Site site(kStock + "BurstBufferType=burst_buffer/lua\n");
  ASSERT_CONTAINS(site.apply(), "select wrapper");
  ASSERT_CONTAINS(site.read("slurm.conf"), "/lua\nPluginDir=OURS/select:OURS:SLURMS\n");
  ck_assert(site.read("slurm.conf").find("burst_buffer/iogate") == std::string::npos);
  const Site linear(kStock + "BurstBufferType=burst_buffer/lua\nSelectType=select/linear\n");
  ASSERT_CONTAINS(unit::error_of([&] { linear.apply(); }), "needs SelectType=select/cons_tres");
}

TEST(setup, a_mode_that_the_admin_has_chosen_stays_unless_enforce_is_asked_for) {
  const Site site(kStock + "SchedulerParameters=IOGATE_MODE=off,defer\n");
  site.apply();
  ASSERT_CONTAINS(site.read("slurm.conf"), "=IOGATE_MODE=off,defer\n");
  site.apply({.enforce = true});
  ASSERT_CONTAINS(site.read("slurm.conf"), "=iogate_mode=enforce,defer\n");
  site.edit("slurm.conf", "defer", "defer,bf_continue");
  site.undo();
  ASSERT_TEXT(site.read("slurm.conf"),
              kStock + "SchedulerParameters=IOGATE_MODE=off,defer,bf_continue\n");

  const std::string enforcing =
      kStock + "PluginDir=OURS/:/a\nJobSubmitPlugins=iogate\nBurstBufferType=burst_buffer/iogate\n";
  const Site by_hand(enforcing);
  by_hand.apply();
  ck_assert(by_hand.read("slurm.conf") == enforcing);
}

TEST(setup, the_service_is_at_each_controllers_address) {
  const auto service = [](const std::string& controllers) {
    const Site site(controllers);
    site.apply();
    return site.read("iogate.conf").substr(kSite.size());
  };
  ASSERT_TEXT(service("SlurmctldHost=a(10.0.0.1)\nSlurmctldHost=b\nSlurmctldHost=c(fd00::1)\n"),
              "JobService=10.0.0.1:7700,b:7700,[fd00::1]:7700\n");
  ASSERT_TEXT(service("ControlMachine=a\nControlAddr=a-ib\nBackupController=b\n"),
              "JobService=a-ib:7700,b:7700\n");
  ASSERT_CONTAINS(unit::error_of([&] { service("SlurmctldHost=a,b,c,d,e\n"); }), "--service");
}

TEST(setup, the_sites_service_stays_unless_an_option_names_another) {
  const std::string own = "  pollinterval=2 JOBSERVICE = 'a:1, b:1' # ours\nMonitorUser=4321\n";
  const Site site(kStock, own);
  site.write("plugstack.conf", "include stack.d/*.conf\n");
  site.write("stack.d/io.conf", "required spank_iogate.so no_sockets # ours\n");
  site.apply();
  ck_assert(site.read("iogate.conf") == own);
  ASSERT_TEXT(site.read("stack.d/io.conf"),
              "required spank_iogate.so no_sockets service=a:1,b:1 monitor_user=4321 # ours\n");
  site.apply({.service = {{"c", 2}}, .state_dir = "/my \"state\" #1"});
  ASSERT_CONTAINS(site.read("iogate.conf"), "  pollinterval=2 JOBSERVICE=c:2 # ours\n");
  ASSERT_CONTAINS(site.read("stack.d/io.conf"), " service=c:2 monitor_user");
  ASSERT_TEXT(read_config(site.read("iogate.conf"), "").state_dir, "/my \"state\" #1");
  site.undo();
  ck_assert(site.read("iogate.conf") == own);
  ASSERT_TEXT(site.read("plugstack.conf") + site.read("stack.d/io.conf"),
              "include stack.d/*.conf\nrequired spank_iogate.so no_sockets # ours\n");
}

TEST(setup, the_brake_goes_on_each_se_that_has_not_decided) {
  const Site site(kStock, kSite +
                              "StorageName=a Slots=1 Brake=no\nStorageName=b \\\n"
                              " Slots=1 Mount=\"/b #1\" # ours\n");
  site.apply({.brake = true});
  ASSERT_CONTAINS(site.read("iogate.conf"),
                  "Brake=no\nStorageName=b \\\n Slots=1 Mount=\"/b #1\" Brake=yes # ours\n");
}

TEST(setup, undo_keeps_what_the_admin_has_edited_since) {
  const Site site;
  site.apply();
  site.edit("slurm.conf", "ClusterName", "# new\nClusterName");
  site.apply({.enforce = true});
  site.edit("slurm.conf", "iogate_mode=enforce\n", "iogate_mode=off,defer\nMaxJobCount=9\n");
  site.edit("slurm.conf", "Plugins=iogate", "Plugins=lua,iogate");
  site.edit("slurm.conf", "OURS:SLURMS", "OURS:SLURMS:/more");
  site.edit("slurm.conf", "burst_buffer/iogate", "burst_buffer/iogate # why");
  site.edit("plugstack.conf", "7700", "7700 io_weight");
  site.edit("iogate.conf", "7700\n", "7700\nPollInterval=2\n");
  ASSERT_CONTAINS(site.undo(), "You have edited");
  ASSERT_TEXT(site.read("slurm.conf"), "# new\n" + kStock +
                                           "PluginDir=SLURMS:/more\nJobSubmitPlugins=lua\n# why\n"
                                           "SchedulerParameters=defer\nMaxJobCount=9\n");
  ASSERT_TEXT(site.read("plugstack.conf"),
              "#optional OURS/spank_iogate.so service=ctl1:7700 io_weight\n");
  ASSERT_TEXT(site.read("iogate.conf"), kSite + "PollInterval=2\n");
}

TEST(setup, undo_restores_an_iogate_conf_that_setup_had_made_valid) {
  const Site site(kStock, "JobService=no-port\n");
  ASSERT_CONTAINS(unit::error_of([&] { site.apply(); }), "iogate.conf:1: JobService");
  site.apply({.service = {{"a", 1}}});
  site.undo();
  ASSERT_TEXT(site.read("iogate.conf"), "JobService=no-port\n");
}

TEST(setup, undo_finds_a_line_that_has_moved_to_another_file) {
  const Site site;
  site.apply();
  site.edit("slurm.conf", "JobSubmitPlugins=iogate", "Include more.conf");
  site.write("more.conf", "JobSubmitPlugins=iogate,lua\n");
  site.undo();
  ASSERT_TEXT(site.read("slurm.conf") + site.read("more.conf"),
              kStock + "Include more.conf\nJobSubmitPlugins=lua\n");
}

TEST(setup, a_copy_of_the_folder_undoes_itself_and_a_newer_journal_is_refused) {
  const Site site;
  site.apply();
  const Site copy;
  fs::copy(site.folder.path, copy.folder.path,
           fs::copy_options::overwrite_existing | fs::copy_options::recursive);
  copy.undo();
  ASSERT_TEXT(copy.read("slurm.conf"), kStock);
  ASSERT_CONTAINS(site.read("slurm.conf"), "iogate");
  site.edit("iogate-setup.json", "\"version\": 1", "\"version\": 2");
  ASSERT_CONTAINS(unit::error_of([&] { site.undo(); }), "version 2 is not supported");
}

TEST(setup, links_and_modes_stay) {
  const Site site;
  site.write("git/slurm.conf", kStock);
  fs::remove(site.path("slurm.conf"));
  fs::create_symlink("git/slurm.conf", site.path("slurm.conf"));
  fs::create_symlink("git/plugstack.conf", site.path("plugstack.conf"));
  chmod(site.path("git/slurm.conf").c_str(), 0440);
  site.apply();
  ck_assert(fs::is_symlink(site.path("slurm.conf")) && fs::is_symlink(site.path("plugstack.conf")));
  ck_assert(fs::status(site.path("slurm.conf")).permissions() == fs::perms(0440));
  ASSERT_CONTAINS(site.read("git/slurm.conf"), "iogate");
  ASSERT_CONTAINS(site.read("git/plugstack.conf"), "spank_iogate.so");
}

TEST(setup, all_files_are_written_or_none) {
  const Site site(kStock + "PlugStackConfig=no/such/folder.conf\n");
  ASSERT_CONTAINS(unit::error_of([&] { site.apply(); }), "no file was changed");
  ASSERT_TEXT(site.read("slurm.conf"), kStock + "PlugStackConfig=no/such/folder.conf\n");
  ASSERT_TEXT(site.read("iogate.conf") + site.read("iogate-setup.json"), kSite + "(absent)");

  const Site busy;
  Draft draft;
  busy.plan(draft);
  busy.write("iogate.conf", "# meanwhile\n");
  ASSERT_CONTAINS(unit::error_of([&] { draft.commit(); }), "something else has changed");
  ASSERT_TEXT(busy.read("slurm.conf") + busy.read("iogate.conf"), kStock + "# meanwhile\n");
}

TEST(setup, each_network_file_system_becomes_one_se) {
  Site site;
  site.mounts += mount(2, "/scratch", "lustre") + mount(3, "/home", "autofs") +
                 mount(4, "/home/ann", "nfs4") + mount(5, "/home/bob", "nfs4") +
                 mount(6, "/old/scratch", "nfs") + mount(6, "/bound", "nfs") +
                 mount(7, "/My\\040Data", "cifs") + mount(8, "/a,b", "nfs") +
                 mount(9, "/covered", "nfs") + mount(10, "/covered", "tmpfs") +
                 mount(11, "/idle", "autofs") + mount(12, "/cvmfs/atlas", "fuse");
  const std::string notes = site.apply({.brake = true});
  ASSERT_TEXT(site.read("iogate.conf"),
              kSite +
                  "JobService=ctl1:7700\n"
                  "StorageName=scratch Mount=/scratch Brake=yes\n"
                  "StorageName=home Mount=/home Brake=yes\n"
                  "StorageName=old-scratch Mount=/old/scratch,/bound Brake=yes\n"
                  "StorageName=my-data Mount=\"/My Data\" Brake=yes\n");
  ASSERT_CONTAINS(notes.c_str(), "/a,b is left out");
  ASSERT_CONTAINS(notes.c_str(), "/idle is mounted on demand");
}

TEST(setup, a_mount_that_the_site_has_dealt_with_gets_no_line) {
  const std::string own = kSite +
                          "JobService=a:1\n#StorageName=home Mount=/home\n"
                          "StorageName=se Slots=9 Mount=/data/cms,/eos Hosts=10.1.0.0/24";
  Site site(kStock, own + "\n");
  site.mounts += mount(2, "/home", "nfs") + mount(3, "/data", "nfs") + mount(4, "/eos/a", "nfs") +
                 mount(5, "/apps", "nfs", "rw,addr=10.1.0.7") + mount(6, "/new", "nfs");
  ASSERT_CONTAINS(site.apply(), "Mount=/home is left out");
  ASSERT_TEXT(site.read("iogate.conf"), own + " Default=yes\nStorageName=new Mount=/new\n");

  Site catch_all(kStock, kSite + "StorageName=all Slots=9\n");
  catch_all.mounts = site.mounts;
  ASSERT_CONTAINS(catch_all.apply(), "No SE is added, because all has neither");
}

TEST(setup, undo_leaves_an_iogate_conf_whose_new_lines_need_those_of_setup) {
  Site site;
  site.mounts += mount(2, "/scratch", "nfs");
  site.apply();
  site.edit("iogate.conf", "/scratch\n", "/scratch\nRuleName=all Storage=scratch\n");
  const std::string edited = site.read("iogate.conf");
  ASSERT_CONTAINS(site.undo(), "stays as it is");
  ASSERT_TEXT(site.read("iogate.conf") + site.read("slurm.conf"), edited + kStock);
}
