#include "common/config/config.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr double kMaxSlots = 1e7;
constexpr std::size_t kMaxOfAKind = 1000;

/// The lines of iogate.conf by kind, so that a line may name what a later one defines.
struct Lines {
  Record globals;
  std::vector<Record> resources, servers, vos, rules, nodes;

  std::vector<Record>* kind_of(const Record& line) {
    for (const Record::Pair& pair : line.pairs()) {
      const std::string key = lower(pair.key);
      if (key == "storagename" || key == "resourcename") return &resources;
      if (key == "servername") return &servers;
      if (key == "voname") return &vos;
      if (key == "rulename") return &rules;
      if (key == "nodename") return &nodes;
    }
    return nullptr;
  }
};

Lines sort_lines(std::vector<Record> records) {
  Lines lines;
  for (Record& record : records) {
    std::vector<Record>* kind = lines.kind_of(record);
    if (kind == nullptr) {
      for (const Record::Pair& pair : record.pairs()) lines.globals.add(pair);
    } else if (kind->size() == kMaxOfAKind) {
      record.fail("", fmt::format("more than {} lines of this kind", kMaxOfAKind));
    } else {
      kind->push_back(std::move(record));
    }
  }
  return lines;
}

std::string plain_name(Record& line, std::string_view key, std::string_view name) {
  if (name.empty() || name.size() > 64 ||
      lower(name).find_first_not_of(kNameAlphabet) != name.npos) {
    line.fail(key, fmt::format("{} '{}' must be 1 to 64 letters, digits, '.', '_' or '-'", key,
                               printable(name)));
  }
  return std::string(name);
}

std::string name_in(Record& line, std::string_view key) {
  return plain_name(line, key, line.text(key).value_or(""));
}

/// A VO that has no line of its own is the account or group of the same name.
VoId vo_named(Config& config, Record& line, std::string_view key, std::string_view name) {
  for (std::size_t id = 0; id < config.vos.size(); ++id) {
    if (iequals(config.vos[id].name, name)) return static_cast<VoId>(id);
  }
  if (config.vos.size() > kMaxOfAKind) line.fail(key, fmt::format("more than {} VOs", kMaxOfAKind));
  const std::string plain = plain_name(line, key, name);
  config.vos.push_back({plain, {plain}, {plain}});
  return static_cast<VoId>(config.vos.size() - 1);
}

void read_vo(Config& config, Record& line) {
  const std::size_t known = config.vos.size();
  const VoId id = vo_named(config, line, "VoName", name_in(line, "VoName"));
  if (id < known) line.fail("VoName", fmt::format("VO {} is defined already", config.vos[id].name));
  VoConfig vo{config.vos[id].name, line.list("Account"), line.list("Group")};
  if (!vo.accounts.empty() || !vo.groups.empty()) config.vos[id] = std::move(vo);
}

std::vector<double> read_shares(Config& config, Record& line) {
  std::vector<double> shares;
  for (const std::string& item : line.list("Shares")) {
    std::vector<std::string_view> parts = split(item, ':');
    if (parts.back().ends_with('%')) parts.back().remove_suffix(1);
    const double percent = parts.size() == 2 ? parse_number(trim(parts[1])).value_or(0) : 0;
    if (percent < 1 || percent > 100) {
      line.fail("Shares",
                fmt::format("share '{}' must be VO:PERCENT, from 1 to 100", printable(item)));
    }
    const VoId vo = vo_named(config, line, "Shares", trim(parts[0]));
    shares.resize(config.vos.size());
    shares[vo] = percent;
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (total > 100.001) line.fail("Shares", fmt::format("Shares add up to {:g}, over 100", total));
  if (!shares.empty()) shares[0] += std::max(0.0, 100 - total);
  return shares;
}

void read_paths(Record& line, std::string_view key, bool strip, std::vector<PathRule>& paths) {
  for (const std::string& item : line.list(key)) {
    // The added component lets "/" and a bare host pass as a file name.
    std::optional<FileName> prefix = normalise_file_name(item + "/_");
    if (!prefix || !prefix->path.starts_with('/') || !prefix->path.ends_with("/_")) {
      line.fail(key, fmt::format("each {} must be an absolute path or a URL, without wildcards or "
                                 "a query",
                                 key));
    }
    prefix->path.resize(prefix->path.size() - 2);
    paths.push_back({*prefix, strip});
  }
}

/// One SE's path or network may lie inside another's, but the same one cannot be two SEs'.
void reject_shared_traffic(const Config& config, Record& line, const TrafficConfig& traffic) {
  const auto first_shared = [](const auto& own, const auto& others) {
    const auto found = std::find_first_of(own.begin(), own.end(), others.begin(), others.end());
    return found != own.end() ? &*found : nullptr;
  };
  for (const ResourceConfig& other : config.resources) {
    if (const std::string* mount = first_shared(traffic.mounts, other.traffic.mounts)) {
      line.fail("Mount", fmt::format("Mount {} is {}'s already", printable(*mount), other.name));
    }
    if (const PeerPattern* host = first_shared(traffic.hosts, other.traffic.hosts)) {
      line.fail("Hosts", fmt::format("Hosts {} is {}'s already", to_string(*host), other.name));
    }
  }
}

void read_storage_keys(Config& config, Record& line, ResourceConfig& storage) {
  if (line.flag("Default").value_or(false)) {
    if (config.default_storage) line.fail("Default", "only one SE can be the default");
    config.default_storage = config.resources.size();
  }
  storage.aliases = line.list("Alias");
  read_paths(line, "Prefix", false, storage.paths);
  read_paths(line, "Root", true, storage.paths);
  storage.traffic = read_traffic_config(line);
  reject_shared_traffic(config, line, storage.traffic);
  storage.brake = line.flag("Brake").value_or(false);
  storage.same_file =
      line.choice<SameFile>("SameFile", {"pace", "leader"}).value_or(storage.same_file);
  storage.leader_time = line.seconds("LeaderTime", 0.1, 86400);
  storage.prestage_command = line.command("PrestageCommand");
  storage.prestage_concurrency =
      line.integer("PrestageConcurrency", 1, 64).value_or(storage.prestage_concurrency);
  for (const std::string& vo : line.list("AllowVos")) {
    storage.allowed_vos.push_back(vo_named(config, line, "AllowVos", vo));
  }
}

std::string read_attribute(const Config& config, Record& line) {
  const std::optional<std::string> tag = line.text("Tag");
  if (!tag && line.text("MetadataOf")) return "";
  if (!tag) line.fail("Tag", "a resource needs Tag=, the attribute that weighs it, or MetadataOf=");
  const bool taken = std::any_of(config.resources.begin(), config.resources.end(),
                                 [&](const auto& other) { return iequals(other.attribute, *tag); });
  if (taken || iequals(*tag, "IOWeight") || iequals(*tag, "CPUWeight")) {
    line.fail("Tag", fmt::format("the attribute {} is in use already", *tag));
  }
  return plain_name(line, "Tag", *tag);
}

void read_limits(const Settings& settings, Record& line, ResourceConfig& resource) {
  resource.slots = line.number("Slots", 0.001, kMaxSlots);
  resource.fallback_slots = line.number("FallbackSlots", 0.001, resource.slots.value_or(kMaxSlots));
  resource.low = line.number("Low", 0, 1e6);
  resource.high = line.number("High", 0.001, 1e6);
  resource.pace = line.number("Pace", 0.001, 1);
  if (resource.low.value_or(0) > resource.high.value_or(settings.high)) {
    line.fail("Low", fmt::format("Low={} is above the high threshold, {}", *resource.low,
                                 resource.high.value_or(settings.high)));
  }
}

void read_resource(Config& config, Record& line, std::vector<Record>& all_servers) {
  ResourceConfig resource;
  const bool is_storage = line.text("StorageName").has_value();
  resource.name = name_in(line, is_storage ? "StorageName" : "ResourceName");
  if (is_storage) {
    read_storage_keys(config, line, resource);
  } else {
    resource.attribute = read_attribute(config, line);
    // A later line may define the SE, so link_metadata() fills it in.
    if (line.text("MetadataOf")) resource.metadata_of = config.resources.size();
  }
  std::vector<std::string> names = resource.aliases;
  names.push_back(resource.name);
  for (const std::string& name : names) {
    if (config.find_resource(name)) line.fail("", printable(name) + " is defined already");
  }
  read_limits(config.settings, line, resource);
  resource.shares = read_shares(config, line);
  resource.user_shares = line.flag("UserShares").value_or(true);
  std::vector<Record*> servers;
  for (Record& server : all_servers) {
    if (iequals(server.text("Storage").value_or(""), resource.name)) servers.push_back(&server);
  }
  resource.control = read_control_config(line);
  resource.monitor = read_monitor_config(line, servers, resource.control.kind);
  line.reject_unused();
  if (!resource.slots && resource.control.kind == ControllerKind::kThreshold) {
    line.fail("", resource.name + " needs Slots=, or Controller=auto to find the budget");
  }
  config.resources.push_back(std::move(resource));
}

void link_metadata(Config& config, ResourceId id, Record& line) {
  if (!config.resources[id].metadata_of) return;
  const std::string name = line.text("MetadataOf").value_or("");
  const std::optional<ResourceId> storage = config.find_storage(name);
  if (!storage)
    line.fail("MetadataOf", fmt::format("MetadataOf={} is no storage element", printable(name)));
  if (const auto other = std::exchange(config.resources[*storage].metadata_at, id))
    line.fail("MetadataOf", fmt::format("{} has the metadata of {} already",
                                        config.resources[*other].name, printable(name)));
  config.resources[id].metadata_of = storage;
}

/// The nodes are the monitor of whatever they can measure, or the guard of its own monitor.
void settle_monitor(Config& config, ResourceId id, Record& line) {
  ResourceConfig& resource = config.resources[id];
  MonitorConfig& monitor = resource.monitor;
  const bool is_measured = !config.job_service.addresses.empty() &&
                           !config.resources[resource.metadata_of.value_or(id)].traffic.empty();
  if (monitor.is_nodes() && !is_measured)
    line.fail("Monitor", "Monitor=nodes needs JobService=, and Mount= or Hosts= on the SE's line");
  const ControllerKind controller = resource.control.kind;
  if (is_measured && controller != ControllerKind::kScore) {
    if (!monitor.sources.empty()) {
      monitor.nodes = NodesRole::kGuard;
    } else if (!line.text("Monitor")) {
      monitor.nodes = controller == ControllerKind::kAuto ? NodesRole::kMonitor : NodesRole::kShown;
    }
  }
  if (!resource.slots && !line.text("Controller") && !monitor.monitored()) {
    line.fail("", resource.name +
                      " needs Slots=, a Monitor=, or JobService= with Mount= or Hosts=, so that "
                      "the nodes can find the budget");
  }
}

/// Look-ups and data are served by different servers, so neither holds the other's jobs.
void add_metadata_resource(Config& config, ResourceId id, Record& line) {
  ResourceConfig& storage = config.resources[id];
  if (!storage.is_storage() || storage.metadata_at || storage.monitor.nodes != NodesRole::kMonitor)
    return;
  ResourceConfig metadata;
  metadata.name = storage.name + ".metadata";
  if (config.find_resource(metadata.name)) {
    line.fail("", fmt::format("the name {} is needed for the look-ups on {}", metadata.name,
                              storage.name));
  }
  metadata.metadata_of = id;
  metadata.low = storage.low;
  metadata.high = storage.high;
  metadata.shares = storage.shares;
  metadata.user_shares = storage.user_shares;
  metadata.monitor.nodes = NodesRole::kMonitor;
  metadata.control.kind = ControllerKind::kAuto;
  storage.metadata_at = config.resources.size();
  config.resources.push_back(std::move(metadata));
}

std::optional<ResourceId> resource_in(const Config& config, Record& line) {
  const std::optional<std::string> name = line.text("Storage");
  if (!name) return std::nullopt;
  const std::optional<ResourceId> id = config.find_resource(*name);
  if (!id) line.fail("Storage", fmt::format("Storage={} is not defined", printable(*name)));
  return id;
}

Rule read_rule(const Config& config, Record& line) {
  Rule rule{name_in(line, "RuleName"),
            line.list("Vo"),
            line.list("JobType"),
            line.list("Account"),
            line.list("Partition"),
            line.list("Qos"),
            line.list("User"),
            line.list("JobName"),
            line.list("Comment"),
            line.list("WorkDir"),
            line.list("License"),
            line.number("IOWeight", 0, 1),
            line.number("MinIOWeight", 0, 1),
            resource_in(config, line),
            line.flag("Brake"),
            line.number("IOStreams", 0, kMostStreams)};
  line.reject_unused();
  if (rule.weight && rule.streams)
    line.fail("IOStreams", "a rule has IOWeight= or IOStreams=, not both");
  if (!rule.weight && !rule.streams && !rule.min_weight && !rule.storage && !rule.brake) {
    line.fail("", "a rule needs IOWeight=, IOStreams=, MinIOWeight=, Storage= or Brake=");
  }
  if (rule.storage && !config.resources[*rule.storage].is_storage()) {
    line.fail("Storage", "a rule's Storage= must name a storage element");
  }
  if (join(rule.users, "").find_first_of("*?[") != std::string::npos) {
    line.fail("User", "User= takes names, not patterns");
  }
  for (const std::string& folder : rule.work_dirs) {
    if (folder.starts_with('/') || folder.starts_with('*')) continue;
    line.fail("WorkDir",
              fmt::format("WorkDir '{}' can match no absolute path; begin it with / or *",
                          printable(folder)));
  }
  return rule;
}

NodeConfig read_node(Record& line) {
  const std::optional<double> slots = line.number("Slots", 0.001, kMaxSlots);
  NodeConfig node{line.text("NodeName").value_or(""), slots.value_or(0)};
  line.reject_unused();
  if (!slots) line.fail("", "a NodeName line needs Slots=");
  return node;
}

void read_globals(Config& config, Record& globals) {
  enum class BadTag { kRefuse, kWarn };
  config.state_dir = globals.text("StateDir").value_or(config.state_dir);
  if (!config.state_dir.starts_with('/')) globals.fail("StateDir", "StateDir must be absolute");
  config.poll_interval = globals.seconds("PollInterval", 0.05, 3600).value_or(config.poll_interval);
  config.stale_after =
      globals.seconds("StaleAfter", 0.05, 86400)
          .value_or(std::max<Seconds>(config.stale_after, 3 * config.poll_interval));
  if (config.stale_after <= config.poll_interval) {
    globals.fail("StaleAfter", fmt::format("StaleAfter must be longer than PollInterval, {:g} s",
                                           config.poll_interval.count()));
  }
  config.refuse_bad_tags = globals.choice<BadTag>("BadTag", {"refuse", "warn"}) != BadTag::kWarn;
  config.default_weight = globals.number("DefaultIOWeight", 0, 1).value_or(config.default_weight);
  config.intensity_scale =
      globals.number("IntensityScale", 1, 1e9).value_or(config.intensity_scale);
  config.replica_choice = globals.choice<ReplicaChoice>("ReplicaChoice", {"best", "random"})
                              .value_or(config.replica_choice);
  config.service = read_service_config(globals);
  config.job_service = read_job_service_config(globals);
  config.learn = read_learn_config(globals);
  globals.reject_unused();
}

void default_to_only_storage(Config& config) {
  const auto is_storage = [](const ResourceConfig& resource) { return resource.is_storage(); };
  const auto& all = config.resources;
  if (std::count_if(all.begin(), all.end(), is_storage) != 1) return;
  config.default_storage = std::find_if(all.begin(), all.end(), is_storage) - all.begin();
}

}  // namespace

std::optional<ResourceId> Config::find_resource(std::string_view name) const {
  const auto same = [name](const std::string& other) { return iequals(name, other); };
  for (std::size_t id = 0; id < resources.size(); ++id) {
    const ResourceConfig& resource = resources[id];
    if (same(resource.name) ||
        std::any_of(resource.aliases.begin(), resource.aliases.end(), same)) {
      return id;
    }
  }
  return std::nullopt;
}

Config read_config(std::string_view text, const std::string& file, const Settings& settings) {
  Lines lines = sort_lines(read_records(text, file));
  Config config;
  config.settings = settings;
  read_globals(config, lines.globals);
  for (Record& line : lines.vos) {
    read_vo(config, line);
    line.reject_unused();
  }
  for (Record& line : lines.resources) read_resource(config, line, lines.servers);
  for (const auto complete : {link_metadata, settle_monitor, add_metadata_resource}) {
    for (ResourceId id = 0; id < lines.resources.size(); ++id)
      complete(config, id, lines.resources[id]);
  }
  default_to_only_storage(config);
  for (Record& line : lines.servers) {
    line.text("ServerName");
    if (!resource_in(config, line)) line.fail("", "a ServerName line needs Storage=");
    line.reject_unused();
  }
  for (Record& line : lines.rules) config.rules.push_back(read_rule(config, line));
  for (Record& line : lines.nodes) config.nodes.push_back(read_node(line));
  return config;
}

}  // namespace iogate
