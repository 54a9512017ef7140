// One rule holds throughout: a value that the site has set stays, unless an option names another.

#include "tools/setup/plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/config/paths.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "tools/setup/config_editor.hpp"
#include "tools/setup/network_storage.hpp"
#include "tools/setup/plugstack_editor.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate::setup {
namespace {

constexpr int kServicePort = 7700;

using Place = SlurmEditor::Place;

bool has_plugins(const std::string& folder) {
  return access((folder + "/job_submit_iogate.so").c_str(), F_OK) == 0;
}

/// "burst_buffer/lua" and "lua" name one plugin.
bool names(const std::string& item, std::string_view plugin) {
  return split(item, '/').back() == plugin;
}

bool lists(const std::vector<std::string>& items, std::string_view plugin) {
  return std::ranges::any_of(items, [&](const std::string& item) { return names(item, plugin); });
}

bool is_valid(const std::optional<std::string>& iogate_conf) {
  return failure_of([&] { read_config(iogate_conf.value_or(""), ""); }).empty();
}

/// The addresses at which nodes reach slurmctld, the backups' too.
std::vector<Address> controller_addresses(const SlurmConf& slurm) {
  constexpr std::array<std::pair<const char*, const char*>, 2> kOldKeys{
      {{"ControlMachine", "ControlAddr"}, {"BackupController", "BackupAddr"}}};
  std::vector<Address> addresses;
  const auto add = [&](std::string_view list) {
    for (std::string_view host : split(list, ',')) {
      // In NAME(ADDRESS), the name need not be known to the nodes.
      if (host.ends_with(')')) host = split(split(host, '(').back(), ')').front();
      if (!host.empty()) addresses.push_back({std::string(host), kServicePort});
    }
  };
  for (const SlurmConf::Value& value : slurm.all("SlurmctldHost")) add(value.text);
  if (addresses.empty()) {
    for (const auto& [name, address] : kOldKeys)
      add(slurm.get(slurm.get(address).text.empty() ? name : address).text);
  }
  return addresses;
}

class Planner {
 public:
  Planner(Draft& draft, const SlurmConf& slurm, const Host& host, const Wishes& wishes)
      : draft_(draft),
        slurm_(slurm),
        host_(host),
        wishes_(wishes),
        lists_(draft, slurm.path()),
        plugstack_(draft, plugstack_path(slurm)),
        site_(draft, iogate_conf_path(slurm.path()), slurm.settings()) {}

  Plan plan() {
    load_plugins();
    plan_.needs_restart = !plan_.run.items.empty();
    set_mode();
    describe_site();
    load_node_plugin();
    for (const Draft::File& file : draft_.changes()) plan_.run.files.push_back(change_of(file));
    return std::move(plan_);
  }

 private:
  void put(ListItem item, Place place = Place::kLast) {
    if (item.replaces.empty()) {
      lists_.add(item.key, item.text, place);
    } else {
      lists_.replace(item.key, item.replaces, item.text);
    }
    plan_.run.items.push_back(std::move(item));
  }

  void add_folder(const std::string& folder) {
    put({"PluginDir", folder}, Place::kFirst);
    plan_.new_folders.push_back(folder);
  }

  void load_plugins() {
    const std::vector<std::string> folders = lists_.items("PluginDir");
    if (const auto listed = std::ranges::find_if(folders, has_plugins); listed != folders.end()) {
      plan_.plugin_folder = *listed;
    } else {
      plan_.plugin_folder = installed_folder();
      // The key replaces Slurm's default. Undo may leave that folder in an edited line.
      if (folders.empty()) lists_.add("PluginDir", IOGATE_SLURM_PLUGINDIR, Place::kLast);
      add_folder(plan_.plugin_folder);
    }
    // It comes last, so that it sees a job as the site's own plugins have left it.
    if (!lists(lists_.items("JobSubmitPlugins"), "iogate")) put({"JobSubmitPlugins", "iogate"});
    if (loads_gate(slurm_)) return;
    const std::vector<std::string> buffers = lists_.items("BurstBufferType");
    if (buffers.empty() || names(buffers.front(), "none")) {
      put({"BurstBufferType", "burst_buffer/iogate", join(buffers, ",")});
    } else {
      load_wrapper(buffers.front());
    }
  }

  std::string installed_folder() const {
    const std::string& folder = host_.plugin_folder;
    if (!has_plugins(folder)) {
      throw Error("iogate's plugins are not in {}; install them, and run the installed command",
                  folder);
    }
    if (folder.find_first_of(" \t:#=\\\"") != folder.npos)
      throw Error("Slurm's files cannot name the folder {}; install iogate elsewhere", folder);
    return folder;
  }

  void load_wrapper(const std::string& burst_buffer) {
    if (!selects_by_cons_tres(slurm_)) {
      throw Error(
          "{}: {} has Slurm's one burst-buffer slot, and iogate's other way to hold jobs needs "
          "SelectType=select/cons_tres. Changing SelectType can lose jobs, so setup leaves it to "
          "you",
          slurm_.get("BurstBufferType").origin, printable(burst_buffer));
    }
    const std::string folder = plan_.plugin_folder + "/select";
    if (access((folder + "/select_cons_tres.so").c_str(), F_OK) != 0)
      throw Error("the select wrapper is not in {}; install iogate again", folder);
    if (lists_.find("PluginDir", folder)) {
      throw Error("{}: move {} to the front of PluginDir, where Slurm finds it before its own",
                  slurm_.get("PluginDir").origin, folder);
    }
    add_folder(folder);
    plan_.notes.push_back(
        fmt::format("{} has Slurm's one burst-buffer slot, so the select wrapper holds the jobs.",
                    printable(burst_buffer)));
  }

  void set_mode() {
    const std::optional<std::string> given = lists_.find("SchedulerParameters", "iogate_mode");
    // A gate that is loaded already, and has no iogate_mode, is enforcing.
    const bool is_chosen = given || loads_gate(slurm_);
    mode_ = is_chosen ? slurm_.settings().mode : Mode::kObserve;
    if (is_chosen && (!wishes_.enforce || mode_ == Mode::kEnforce)) return;
    if (wishes_.enforce) mode_ = Mode::kEnforce;
    put({"SchedulerParameters", fmt::format("iogate_mode={}", name_of(mode_)), given.value_or("")});
  }

  std::vector<Address> usual_service() const {
    try {
      return parse_addresses(
          plugstack_.option("service").value_or(to_string(controller_addresses(slurm_))));
    } catch (const Error& error) {
      throw Error("cannot tell the job service's address: {}; give it with --service",
                  error.what());
    }
  }

  void describe_site() {
    plan_.run.mended_config = !is_valid(draft_.file(iogate_conf_path(slurm_.path())).before);
    // The lines that are there may be valid only with a JobService, so that is settled first.
    if (!wishes_.service.empty()) {
      site_.set_global("JobService", to_string(wishes_.service));
    } else if (!site_.has_global("JobService")) {
      site_.set_global("JobService", to_string(usual_service()));
    }
    if (wishes_.state_dir) site_.set_global("StateDir", *wishes_.state_dir);
    for (std::string& note : add_network_storage(site_, host_.mounts))
      plan_.notes.push_back(std::move(note));
    if (wishes_.brake) {
      const Config config = site_.config();
      for (const ResourceConfig& resource : config.resources)
        site_.add_to_storage(resource.name, "Brake", "yes");
    }
    plan_.config = site_.config();
    plan_.config.settings.mode = mode_;
  }

  void load_node_plugin() {
    plan_.run.added_node_plugin = !plugstack_.has_plugin();
    if (plan_.run.added_node_plugin) plugstack_.add_plugin(plan_.plugin_folder);
    const service::SlurmAccess slurm = service::slurm_access(slurm_);
    if (!wishes_.service.empty() || !plugstack_.option("service"))
      plugstack_.set_option("service", to_string(reachable_addresses(slurm, plan_.config)));
    // Nodes trust root and SlurmUser. Any other name may have another id there, or none.
    const std::optional<uid_t> monitor = find_uid(plan_.config.job_service.monitor_user);
    if (monitor && *monitor != 0 && monitor != find_uid(slurm.slurm_user) &&
        !plugstack_.option("monitor_user"))
      plugstack_.set_option("monitor_user", std::to_string(*monitor));
  }

  Draft& draft_;
  const SlurmConf& slurm_;
  const Host& host_;
  const Wishes& wishes_;
  SlurmEditor lists_;
  PlugstackEditor plugstack_;
  ConfigEditor site_;
  Mode mode_ = Mode::kObserve;
  Plan plan_;
};

void take_out(const ListItem& item, SlurmEditor& lists) {
  if (item.replaces.empty()) {
    lists.remove(item.key, item.text);
  } else if (lists.find(item.key, item.text) == item.text) {
    lists.replace(item.key, item.text, item.replaces);
  }
}

}  // namespace

Plan plan_setup(Draft& draft, const SlurmConf& slurm, const Host& host, const Wishes& wishes) {
  return Planner(draft, slurm, host, wishes).plan();
}

std::vector<std::string> plan_undo(Draft& draft, const SlurmConf& slurm,
                                   const std::vector<Run>& runs) {
  SlurmEditor lists(draft, slurm.path());
  PlugstackEditor plugstack(draft, plugstack_path(slurm));
  std::vector<std::string> edited;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    for (const FileChange& file : run->files) {
      if (!revert(file, draft) && std::ranges::find(edited, file.path) == edited.end())
        edited.push_back(file.path);
    }
    for (const ListItem& item : run->items) take_out(item, lists);
    if (run->added_node_plugin) plugstack.comment_out_plugin();
  }
  std::vector<std::string> notes;
  Draft::File& site = draft.file(iogate_conf_path(slurm.path()));
  if (is_valid(site.before) && !is_valid(site.after) &&
      std::ranges::none_of(runs, &Run::mended_config)) {
    site.after = site.before;
    std::erase(edited, site.path);
    notes.push_back(
        fmt::format("{} stays as it is, because your own lines need those of setup.", site.path));
  }
  for (const std::string& path : edited)
    notes.push_back(
        fmt::format("You have edited lines that setup wrote in {}. Look them over.", path));
  return notes;
}

}  // namespace iogate::setup
