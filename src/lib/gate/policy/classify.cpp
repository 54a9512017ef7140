#include "gate/policy/classify.hpp"

#include <fnmatch.h>

#include <array>
#include <cmath>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

bool matches(const std::string& pattern, std::string_view value) {
  // Each job meets every rule, and most patterns fail within the plain letters that they begin
  // with.
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const auto letter = static_cast<unsigned char>(pattern[i]);
    if (letter == '*' || letter == '?' || letter == '[' || letter == '\\' || letter > 127) break;
    if (i == value.size() || (letter | 32) != (static_cast<unsigned char>(value[i]) | 32)) {
      return false;
    }
  }
  return fnmatch(pattern.c_str(), std::string(value).c_str(), FNM_CASEFOLD) == 0;
}

bool matches(const std::vector<std::string>& patterns, std::string_view value) {
  if (patterns.empty()) return true;
  return !value.empty() &&
         std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return matches(pattern, value); });
}

bool matches(const std::vector<std::string>& patterns, const std::optional<std::string>& value) {
  return matches(patterns, value ? std::string_view(*value) : std::string_view());
}

/// A count follows a name after ':', '*' or '=', and '|' separates alternatives.
bool matches_licence(const std::vector<std::string>& patterns, std::string_view licences) {
  while (!patterns.empty() && !licences.empty()) {
    const std::string_view item = licences.substr(0, licences.find_first_of(",;|"));
    if (matches(patterns, item.substr(0, item.find_first_of(":*=")))) return true;
    licences.remove_prefix(std::min(item.size() + 1, licences.size()));
  }
  return patterns.empty();
}

bool applies(const Rule& rule, const Tag& tag, const JobFacts& facts, std::string_view site_vo,
             const std::vector<std::string_view>& partitions) {
  const auto in_partition = [&] {
    return std::any_of(partitions.begin(), partitions.end(),
                       [&](std::string_view name) { return matches(rule.partitions, name); });
  };
  return (matches(rule.vos, site_vo) || matches(rule.vos, tag.vo)) &&
         matches(rule.job_types, tag.job_type) && matches(rule.accounts, facts.account) &&
         matches(rule.qos, facts.qos) && matches(rule.job_names, facts.name) &&
         (rule.partitions.empty() || in_partition()) && matches(rule.comments, facts.comment) &&
         matches_folder(rule.work_dirs, facts.work_dir) &&
         matches_licence(rule.licences, facts.licences) &&
         (rule.users.empty() || std::count(rule.users.begin(), rule.users.end(), facts.user) > 0);
}

bool add_file(std::vector<FileUse>& files, const FileUse& file) {
  const bool known = std::any_of(files.begin(), files.end(), [&](const FileUse& other) {
    return other.key == file.key && other.storage == file.storage;
  });
  if (!known) files.push_back(file);
  return !known;
}

/// As in Slurm's own file names, %a or %3a stands for an array task's index.
bool names_task(std::string_view name) {
  for (std::size_t at = name.find('%'); at != std::string_view::npos; at = name.find('%', at + 1)) {
    const std::size_t letter = name.find_first_not_of("0123456789", at + 1);
    // Two digits are a URL's escape, as in my%20analysis.
    if (letter < name.size() && letter <= at + 2 && name[letter] == 'a') return true;
  }
  return false;
}

/// Such a file shows the job's SE, but no other task reads it.
void drop_files_of_single_tasks(Classification& job) {
  for (std::ptrdiff_t i = std::ssize(job.file_names) - 1; i >= 0; --i) {
    if (!names_task(job.file_names[i])) continue;
    job.file_names.erase(job.file_names.begin() + i);
    job.demand.files.erase(job.demand.files.begin() + i);
    job.demand.has_own_files = true;
  }
}

void add_touch(Demand& demand, ResourceId id) {
  const bool is_claimed =
      std::ranges::any_of(demand.claims, [id](const Claim& claim) { return claim.resource == id; });
  if (!is_claimed && std::ranges::count(demand.touches, id) == 0) demand.touches.push_back(id);
}

std::string storage_names(const Config& config) {
  std::vector<std::string> names;
  for (const ResourceConfig& resource : config.resources) {
    if (resource.is_storage()) names.push_back(resource.name);
  }
  return printable(join(names, ", "), 300);
}

}  // namespace

PathIndex::PathIndex(const Config& config) {
  for (ResourceId id = 0; id < config.resources.size(); ++id) {
    for (const PathRule& rule : config.resources[id].paths) {
      rules_[rule.prefix.path].emplace_back(&rule, id);
    }
  }
}

PlacedFile PathIndex::place(const FileName& file) const {
  for (std::string_view folder = file.path; !rules_.empty();) {
    if (const auto found = rules_.find(folder); found != rules_.end()) {
      // A rule for the file's own host wins over one for any host.
      for (const std::string_view host : {std::string_view(file.host), std::string_view()}) {
        for (const auto& [rule, storage] : found->second) {
          if (rule->prefix.host != host) continue;
          return {storage, FileName{{}, file.path.substr(rule->strip ? folder.size() : 0)}.text()};
        }
      }
    }
    const std::size_t slash = folder.rfind('/');
    if (slash == std::string_view::npos) break;
    folder = folder.substr(0, slash);
  }
  return {std::nullopt, file.text()};
}

std::string_view site_vo(const Config& config, VoId vo, std::string_view account) {
  return vo != 0 ? std::string_view(config.vos[vo].name) : account;
}

std::string_view name_of(WeightSource source) {
  constexpr std::array kNames{"tag",   "rule",     "learned",  "default",
                              "floor", "siblings", "measured", "start"};
  return kNames.at(static_cast<std::size_t>(source));
}

Classifier::Classifier(const Config& config) : config_(&config), paths_(config) {
  for (ResourceId id = 0; id < config.resources.size(); ++id) {
    by_name_[config.resources[id].name] = id;
    if (config.resources[id].monitor.is_guarded_by_nodes())
      first_guarded_ = std::min(first_guarded_, id);
    if (config.resources[id].attribute.empty()) continue;
    attributes_.push_back(config.resources[id].attribute);
    attribute_resources_.push_back(id);
  }
  for (const Rule& rule : config.rules)
    reads_work_dir_ = reads_work_dir_ || !rule.work_dirs.empty();
}

bool is_io_bound(const Settings& settings, double weight) {
  // The margin keeps 1 - 0.9, and 0.1 in single precision, at a threshold of 0.1.
  return weight > settings.cpu_bound + 1e-6;
}

ResourceId charged_resource(const Config& config, ResourceId measured, ResourceId own) {
  const auto is_unseen = [&](ResourceId id) {
    return id != kNoResource && config.resources[id].is_storage() &&
           config.resources[id].traffic.empty();
  };
  return is_unseen(measured) && is_unseen(own) ? own : measured;
}

Classification Classifier::classify(std::string_view comment, JobFacts facts) const {
  facts.comment = comment;
  Tag tag;
  try {
    if (!comment.empty() || !facts.options.empty())
      tag = read_tag(comment, facts.options, attributes_);
  } catch (const Error& error) {
    Classification job = classify(Tag{}, facts);
    job.problem = error.what();
    return job;
  }
  return classify(tag, facts);
}

Classification Classifier::classify(const Tag& tag, const JobFacts& facts) const {
  Classification job;
  Demand& demand = job.demand;
  demand.user = facts.uid;
  demand.account = account_key(facts.account);
  demand.vo = vo_of(facts);
  Weighing weighed = weigh(tag, facts, job);
  const std::vector<ResourceId> named = named_storage(tag, job);
  // Measurements also show where the job will read, unless it says so itself.
  const bool names_place = !named.empty() || !tag.files.empty() || !tag.file_keys.empty();
  if (names_place) weighed.measured.clear();
  if (!weighed.measured.empty()) weighed.storage = weighed.measured.front().resource;
  demand.storage = named.empty()
                       ? weighed.storage.value_or(config_->default_storage.value_or(kNoResource))
                       : named.front();
  add_files(tag, named.empty(), job);
  add_claims(tag, named, weighed, facts.cpus, demand);
  drop_files_of_single_tasks(job);
  if (weighed.is_unknown && !demand.io_bound()) demand.scouts = scouted_resource(demand.storage);
  Opening& opening = demand.opening;
  if (demand.has_opening()) {
    if (names_place && config_->resources[opening.resource].is_storage())
      opening.resource = demand.storage;
    const auto claim = std::ranges::find(demand.claims, opening.resource, &Claim::resource);
    if (claim != demand.claims.end())
      opening.streams = std::max(opening.streams - claim->slots, 0.0F);
    if (opening.resource == kNoResource) opening = {};
  }
  // What the tag names takes the place of the rules' SE.
  if (named.size() == 1) weighed.touched.push_back(named.front());
  if (!names_place && weighed.by_rule) weighed.touched.push_back(*weighed.by_rule);
  for (const ResourceId id : weighed.touched) add_touch(demand, id);
  return job;
}

VoId Classifier::vo_of(const JobFacts& facts) const {
  VoId by_group = 0;
  for (VoId id = 1; id < config_->vos.size(); ++id) {
    const VoConfig& vo = config_->vos[id];
    if (!vo.accounts.empty() && matches(vo.accounts, facts.account)) return id;
    if (by_group == 0 && std::count(vo.groups.begin(), vo.groups.end(), facts.group) > 0) {
      by_group = id;
    }
  }
  return by_group;
}

Classifier::Weighing Classifier::weigh(const Tag& tag, const JobFacts& facts,
                                       Classification& job) const {
  Weighing found{declared_weight(tag, config_->intensity_scale)};
  if (found.weight) job.source = WeightSource::kTag;
  found.streams = tag.io_streams;
  job.declared = tag.io_streams ? std::min(*tag.io_streams / facts.cpus, 1.0) : found.weight;
  const std::string_view vo = site_vo(*config_, job.demand.vo, facts.account);
  const Rule* floor = nullptr;
  const std::vector<std::string_view> partitions = split(facts.partition, ',');
  for (const Rule& rule : config_->rules) {
    if (!applies(rule, tag, facts, vo, partitions)) continue;
    if (!found.weight && (rule.weight || rule.streams)) {
      found.weight = rule.weight.value_or(rule.streams > 0 ? 1 : 0);
      found.streams = rule.streams;
      job.source = WeightSource::kRule;
      job.rule = &rule;
    }
    if (!found.storage) found.storage = rule.storage;
    if (!job.brake) job.brake = rule.brake;
    if (rule.min_weight && (floor == nullptr || rule.min_weight > floor->min_weight)) floor = &rule;
  }
  found.by_rule = found.storage;
  if (const std::optional<ResourceId> mount = mounts_.storage_of(facts.work_dir)) {
    found.touched.push_back(*mount);
    if (!found.storage) found.storage = mount;
  }
  if (is_measuring()) job.kind = {facts.uid, class_of(vo, tag, facts.name, facts.comment)};
  const bool learns = config_->learn.mode != Learn::kNo;
  const Cost* cost = job.kind && facts.costs != nullptr && learns
                         ? facts.costs->find(facts.first_id, *job.kind)
                         : nullptr;
  if (cost != nullptr) heed(*cost, facts.cpus, found, job);
  const bool lacks_place = cost == nullptr && !found.storage && !config_->default_storage &&
                           (found.streams > 0 || is_io_bound(found.weight.value_or(0)));
  found.is_unknown = learns && (!found.weight || lacks_place);
  if (!found.weight) found.weight = config_->default_weight;
  if (floor != nullptr) job.least_weight = floor->min_weight.value_or(0);
  if (job.least_weight > (found.streams ? *found.streams / facts.cpus : found.weight)) {
    // As a weight, a few streams could make the job CPU-bound, and it would never be held.
    const bool keeps_streams = job.demand.is_measured || found.streams > 0;
    found.streams = keeps_streams ? std::optional(job.least_weight * facts.cpus) : std::nullopt;
    if (job.demand.is_measured || !keeps_streams) found.weight = job.least_weight;
    job.source = WeightSource::kFloor;
    job.rule = floor;
  }
  job.demand.weight = static_cast<float>(std::min(found.weight.value_or(0), 1.0));
  return found;
}

ResourceId Classifier::resource_named(std::string_view name, ResourceId own) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? charged_resource(*config_, found->second, own) : own;
}

ResourceId Classifier::scouted_resource(ResourceId own) const {
  if (own != kNoResource && config_->resources[own].monitor.is_guarded_by_nodes()) return own;
  return first_guarded_;
}

void Classifier::heed(const Cost& cost, double cpus, Weighing& found, Classification& job) const {
  const ResourceId own = found.storage.value_or(config_->default_storage.value_or(kNoResource));
  std::vector<Claim> on_storage;
  double streams = 0;
  for (const Cost::Use& use : cost.uses) {
    const ResourceId id = resource_named(use.resource, own);
    if (id != kNoResource && !use.resource.empty()) found.touched.push_back(id);
    if (use.streams == 0) continue;
    const bool is_metadata = id != kNoResource && !config_->resources[id].is_storage();
    const Claim claim{id, !fits(use.streams, kNegligibleStreams), false,
                      static_cast<float>(use.streams)};
    if (id != kNoResource) add_claim(is_metadata ? found.metadata : on_storage, claim);
    if (!is_metadata) streams += use.streams;
  }
  // A tag may say how much a job reads, and not where.
  if (own == kNoResource && !on_storage.empty()) found.storage = on_storage.front().resource;
  job.demand.is_known_cpu_bound = fits(streams, kNegligibleStreams);

  // IOStreams is a limit that its writer wants, and no guess that a measurement could correct.
  const bool corrects =
      config_->learn.mode == Learn::kCorrect && !cost.keeps_tags && !found.streams &&
      std::abs(std::min(streams / cpus, 1.0) - found.weight.value_or(0)) > kTagTolerance;
  if (found.weight && !corrects) return;
  found.weight = streams / cpus;
  found.streams = streams;
  found.measured = std::move(on_storage);
  job.demand.is_measured = true;
  job.source = cost.is_provisional ? WeightSource::kSiblings : WeightSource::kLearned;
  job.rule = nullptr;
  const std::optional<Cost::Opening>& opening = cost.opening;
  if (const ResourceId id = opening ? resource_named(opening->resource, own) : kNoResource;
      id != kNoResource) {
    job.demand.opening = {id, static_cast<float>(opening->streams),
                          static_cast<float>(opening->length.count()),
                          static_cast<float>(opening->crowd)};
  }
}

/// The SEs of the tag that this site has and the job's VO may use. A list may name others too.
std::vector<ResourceId> Classifier::named_storage(const Tag& tag, Classification& job) const {
  std::vector<ResourceId> named;
  bool known = false;
  for (const std::string& name : tag.storage) {
    const std::optional<ResourceId> id = config_->find_storage(name);
    if (!id) continue;
    known = true;
    const std::vector<VoId>& allowed = config_->resources[*id].allowed_vos;
    const bool usable =
        allowed.empty() || std::count(allowed.begin(), allowed.end(), job.demand.vo) > 0;
    if (usable && std::count(named.begin(), named.end(), *id) == 0) named.push_back(*id);
  }
  if (named.empty() && !tag.storage.empty() && !config_->resources.empty()) {
    job.problem = fmt::format("StorageElement \"{}\" {}", printable(join(tag.storage, ", ")),
                              known ? "is not open to VO " + config_->vos[job.demand.vo].name
                                    : "is unknown; this site has " + storage_names(*config_));
  }
  return named;
}

PlacedFile Classifier::place(const FileName& file) const {
  PlacedFile placed = paths_.place(file);
  if (!placed.storage && file.host.empty()) placed.storage = mounts_.storage_of(file.path);
  return placed;
}

void Classifier::add_files(const Tag& tag, bool by_prefix, Classification& job) const {
  Demand& demand = job.demand;
  const ResourceId fallback = by_prefix ? demand.storage : kNoResource;
  const auto add = [&](FileKey key, ResourceId storage, std::string name) {
    // Longer lists do not fit in a comment; the bound keeps the search for repeats short.
    constexpr std::size_t kMaxFiles = 1024;
    if ((by_prefix && storage == kNoResource) || demand.files.size() == kMaxFiles) return;
    if (add_file(demand.files, {key, storage})) job.file_names.push_back(std::move(name));
  };
  for (const FileName& file : tag.files) {
    PlacedFile placed = place(file);
    const FileKey key = file_key(placed.name);
    add(key, by_prefix ? placed.storage.value_or(fallback) : kNoResource, std::move(placed.name));
  }
  // A key that names no SE is taken to lie beside the first file that is written out.
  const ResourceId beside = demand.files.empty() ? fallback : demand.files.front().storage;
  for (const KeyedFile& file : tag.file_keys) {
    const std::optional<ResourceId> id = config_->find_storage(file.storage);
    add(file.key, by_prefix && id ? *id : beside, "");
  }
  if (by_prefix && !demand.files.empty()) demand.storage = demand.files.front().storage;
}

void Classifier::add_claims(const Tag& tag, const std::vector<ResourceId>& named,
                            const Weighing& weighed, double cpus, Demand& demand) const {
  const double slots = weighed.streams.value_or(weighed.weight.value_or(0) * cpus);
  const bool io_bound = demand.is_measured ? !fits(slots, kNegligibleStreams)
                                           : weighed.streams > 0 || is_io_bound(demand.weight);
  if (!demand.is_measured) demand.io_streams = static_cast<float>(weighed.streams.value_or(0));
  double measured = 0;
  for (const Claim& claim : weighed.measured) measured += claim.slots;
  if (measured > 0) {
    // A floor may have raised the sum. An SE that such jobs hardly touch does not hold them.
    for (const Claim& claim : weighed.measured) {
      const double part = claim.slots * slots / measured;
      const bool binds =
          &claim == weighed.measured.data() ? io_bound : !fits(part, kNegligibleStreams);
      demand.claims.push_back({claim.resource, binds, false, static_cast<float>(part)});
    }
  } else if (named.size() > 1) {
    for (const ResourceId id : named) {
      demand.claims.push_back({id, io_bound, true, static_cast<float>(slots)});
    }
  } else if (slots > 0 && named.empty() && !demand.files.empty()) {
    // Files on several SEs divide the cost by their number.
    for (const FileUse& file : demand.files)
      add_claim(demand.claims, {file.storage, io_bound, false, 1});
    for (Claim& claim : demand.claims) {
      claim.slots =
          static_cast<float>(slots * claim.slots / static_cast<double>(demand.files.size()));
    }
  } else if (slots > 0 && demand.storage != kNoResource) {
    demand.claims.push_back({demand.storage, io_bound, false, static_cast<float>(slots)});
  }
  for (std::size_t i = 0; i < tag.site_weights.size(); ++i) {
    const double weight = tag.site_weights[i].value_or(0);
    if (weight == 0) continue;
    demand.claims.push_back({attribute_resources_.at(i), is_io_bound(weight), false,
                             static_cast<float>(weight * cpus)});
  }
  for (const Claim& claim : weighed.metadata) {
    if (std::ranges::count(demand.claims, claim.resource, &Claim::resource) == 0)
      demand.claims.push_back(claim);
  }
}

void add_claim(std::vector<Claim>& claims, const Claim& claim) {
  for (Claim& earlier : claims) {
    if (earlier.resource != claim.resource) continue;
    earlier.slots += claim.slots;
    earlier.io_bound = earlier.io_bound || claim.io_bound;
    return;
  }
  claims.push_back(claim);
}

void add_component(Demand& whole, const Demand& component) {
  for (Claim claim : component.claims) {
    if (!claim.applies(component.storage)) continue;
    claim.replica = false;
    add_claim(whole.claims, claim);
  }
  for (const FileUse& file : component.files) {
    add_file(whole.files, {file.key, file.storage_given(component.storage)});
  }
  for (const ResourceId id : component.touches) add_touch(whole, id);
  whole.has_own_files = whole.has_own_files || component.has_own_files;
  whole.io_streams += component.io_streams;
  if (!whole.has_opening()) whole.opening = component.opening;
  if (whole.storage == kNoResource || component.weight > whole.weight) {
    whole.storage = component.storage;
    whole.weight = component.weight;
    whole.is_measured = component.is_measured;
  }
  whole.user = component.user;
  whole.account = component.account;
  whole.vo = component.vo;
}

}  // namespace iogate
