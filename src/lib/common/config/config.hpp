#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/control_config.hpp"
#include "common/config/job_service_config.hpp"
#include "common/config/learn_config.hpp"
#include "common/config/settings.hpp"
#include "common/config/source_config.hpp"
#include "common/tags/tag.hpp"

namespace iogate {

/// An index into Config::resources.
using ResourceId = std::uint16_t;
/// An index into Config::vos. Entry 0 stands for every VO that the site has not named.
using VoId = std::uint16_t;

/// Names go into reasons, metrics and job environments, so they keep to this, in either case.
inline constexpr std::string_view kNameAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789._-";

enum class SameFile { kPace, kLeader };
enum class ReplicaChoice { kBest, kRandom };

/// Files under `prefix` belong to the SE.
struct PathRule {
  FileName prefix;
  /// Whether the prefix is the site's own, and so no part of the logical name.
  bool strip = false;
};

/// A storage element, or another weighted resource that the site declared.
struct ResourceConfig {
  std::string name;
  /// Other names by which tags may call it.
  std::vector<std::string> aliases;
  /// Any other resource has one or both of these: the tag attribute that weighs it, and the SE
  /// whose metadata streams are charged to it.
  std::string attribute;
  std::optional<ResourceId> metadata_of;
  /// Of an SE: the resource that has it as `metadata_of`.
  std::optional<ResourceId> metadata_at;
  /// The fixed budget, or a controller's ceiling.
  std::optional<double> slots;
  /// The budget while the load is unknown.
  std::optional<double> fallback_slots;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<double> pace;
  SameFile same_file = SameFile::kPace;
  std::optional<Seconds> leader_time;
  /// The program and its leading arguments. Empty if nothing is prestaged.
  std::vector<std::string> prestage_command;
  int prestage_concurrency = 4;
  std::vector<PathRule> paths;
  /// Percent of the budget by VoId. VOs with 0, or past the end, share entry 0. Empty if the budget
  /// is not shared out.
  std::vector<double> shares;
  /// Whether the gate shares the budget among users.
  bool user_shares = true;
  /// The VOs that may choose this replica. Empty allows all.
  std::vector<VoId> allowed_vos;
  TrafficConfig traffic;
  /// Whether running jobs may be paused for it.
  bool brake = false;
  MonitorConfig monitor;
  ControlConfig control;

  /// The part of the budget that may start per reading. Controller=auto learns the
  /// monitor's lag, and so can do without a slow pace.
  double pace_or_default() const {
    return pace.value_or(control.kind == ControllerKind::kAuto ? 1 : 0.25);
  }
  bool is_storage() const { return attribute.empty() && !metadata_of; }
  /// Whether a reading's room for new streams limits the starts.
  bool counts_streams() const { return is_storage() || monitor.is_nodes(); }
  /// The entry of `shares` that the VO draws on.
  VoId share_holder(VoId vo) const { return vo < shares.size() && shares[vo] > 0 ? vo : 0; }
  /// That entry. VOs for which Shares= leaves nothing get one percent.
  double share_of(VoId vo) const {
    return shares.empty() ? 1 : std::max(shares[share_holder(vo)], 1.0);
  }
};

/// A VO as Slurm knows it: by account or by Unix group.
struct VoConfig {
  std::string name;
  std::vector<std::string> accounts;
  std::vector<std::string> groups;
};

/// A default for jobs that match. An empty list matches all. All but `users` hold glob patterns.
struct Rule {
  std::string name;
  std::vector<std::string> vos, job_types, accounts, partitions, qos, users, job_names;
  std::vector<std::string> comments, work_dirs, licences;
  std::optional<double> weight;
  std::optional<double> min_weight;
  std::optional<ResourceId> storage;
  std::optional<bool> brake{};
  std::optional<double> streams{};
};

struct NodeConfig {
  /// In Slurm's host list syntax.
  std::string names;
  double slots = 0;
};

/// iogate.conf together with the settings from slurm.conf.
struct Config {
  Settings settings;
  std::string state_dir = "/var/lib/iogate";
  Seconds poll_interval{5};
  Seconds stale_after{30};
  bool refuse_bad_tags = true;
  double default_weight = 0;
  double intensity_scale = kDefaultIntensityScale;
  ReplicaChoice replica_choice = ReplicaChoice::kBest;
  std::vector<ResourceConfig> resources;
  std::optional<ResourceId> default_storage;
  std::vector<VoConfig> vos{{"other", {}, {}}};
  std::vector<Rule> rules;
  std::vector<NodeConfig> nodes;
  ServiceConfig service;
  JobServiceConfig job_service;
  LearnConfig learn;

  bool is_guarded_by_nodes() const {
    return std::ranges::any_of(resources, &MonitorConfig::is_guarded_by_nodes,
                               &ResourceConfig::monitor);
  }
  /// By name or alias, ignoring case.
  std::optional<ResourceId> find_resource(std::string_view name) const;
  /// The same, but only for a storage element.
  std::optional<ResourceId> find_storage(std::string_view name) const {
    const std::optional<ResourceId> id = find_resource(name);
    return id && resources[*id].is_storage() ? id : std::nullopt;
  }
};

/// Reads the text of iogate.conf, whole or not at all. Throws Error with file, line and cause.
Config read_config(std::string_view text, const std::string& file, const Settings& settings = {});

}  // namespace iogate
