#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/state/costs.hpp"
#include "gate/policy/demand.hpp"
#include "gate/policy/work_dir.hpp"

namespace iogate {

/// What the scheduler knows about a job, besides its tag.
struct JobFacts {
  std::string_view account{};
  std::string_view group{};
  /// One partition, or several with commas between.
  std::string_view partition{};
  std::string_view qos{};
  std::string_view user{};
  std::string_view name{};
  std::uint32_t uid = 0;
  std::uint32_t cpus = 1;
  std::string_view work_dir{};
  /// As Slurm writes them, such as "scratch:2,matlab@server".
  std::string_view licences{};
  /// What has been measured, if anything, and the id under which the job was submitted.
  const Costs* costs = nullptr;
  JobId first_id = 0;
  /// Classifier::classify() fills it in when it is given the comment to read.
  std::string_view comment{};
  TagOptions options{};
};

/// A VO that the site has not named is known by its account.
std::string_view site_vo(const Config& config, VoId vo, std::string_view account);

struct PlacedFile {
  /// Empty if no Prefix or Root matches.
  std::optional<ResourceId> storage;
  /// The name under which the gate keys the file.
  std::string name;
};

/// Finds the SE of a file in a time that does not grow with the number of SEs.
class PathIndex {
 public:
  /// The configuration must outlive it.
  explicit PathIndex(const Config& config);

  /// Applies the longest matching Prefix or Root.
  PlacedFile place(const FileName& file) const;

 private:
  /// By path, in the order of the configuration.
  std::unordered_map<std::string_view, std::vector<std::pair<const PathRule*, ResourceId>>> rules_;
};

/// The last two are for running jobs: what the nodes see now, and whatever applied at the start.
enum class WeightSource { kTag, kRule, kLearned, kDefault, kFloor, kSiblings, kMeasured, kStart };
std::string_view name_of(WeightSource source);

struct Classification {
  Demand demand;
  WeightSource source = WeightSource::kDefault;
  /// The rule that set the weight or its floor.
  const Rule* rule = nullptr;
  /// The names of Demand::files; empty for one that came as a compact key.
  std::vector<std::string> file_names;
  /// What is wrong with the tag. The job is then classed without the wrong part.
  std::string problem;
  /// The highest MinIOWeight of its rules.
  double least_weight = 0;
  /// The Brake of the first of its rules that has one.
  std::optional<bool> brake;
  /// The weight in its own tag.
  std::optional<double> declared;
  /// Empty where no job service measures jobs.
  std::optional<UserClass> kind;
};

/// For the weight of a tag or a rule.
bool is_io_bound(const Settings& settings, double weight);

/// Nodes report unmatched traffic under the default SE. It is charged to the job's own SE, if that
/// has no Mount or Hosts either.
ResourceId charged_resource(const Config& config, ResourceId measured, ResourceId own);

/// Weighs jobs by their tags and the site's rules. The configuration must outlive it.
class Classifier {
 public:
  explicit Classifier(const Config& config);

  Classification classify(std::string_view comment, JobFacts facts) const;
  Classification classify(const Tag& tag, const JobFacts& facts) const;
  VoId vo_of(const JobFacts& facts) const;
  /// The tag attributes of the site's own resources.
  const std::vector<std::string>& attributes() const { return attributes_; }
  /// By a Prefix or Root, or else by the Mount above a local file.
  PlacedFile place(const FileName& file) const;

  /// Whether a job without a comment can have a weight or an SE of its own.
  bool weighs_untagged() const {
    return !config_->rules.empty() || config_->default_weight > 0 || !mounts_.empty() ||
           (is_measuring() && config_->learn.mode != Learn::kNo);
  }
  bool is_measuring() const { return !config_->job_service.addresses.empty(); }
  /// Whether a job's working directory can make a difference.
  bool reads_work_dir() const { return reads_work_dir_; }
  bool is_io_bound(double weight) const { return iogate::is_io_bound(config_->settings, weight); }

 private:
  struct Weighing {
    /// Slots for each CPU.
    std::optional<double> weight;
    /// The SE that the rules name, or else that of the working directory.
    std::optional<ResourceId> storage{};
    /// If set, it takes the place of the weight times the CPUs.
    std::optional<double> streams{};
    /// What such jobs have been measured to do on SEs, if that is what they cost.
    std::vector<Claim> measured{};
    /// The same for metadata. It counts even beside a tag, which speaks only of the SE.
    std::vector<Claim> metadata{};
    /// Neither a tag, a rule nor a measurement says anything about the job.
    bool is_unknown = false;
    std::optional<ResourceId> by_rule{};
    /// Those of its working directory, and all that such jobs have been measured to use.
    std::vector<ResourceId> touched{};
  };
  Weighing weigh(const Tag& tag, const JobFacts& facts, Classification& job) const;
  void heed(const Cost& cost, double cpus, Weighing& found, Classification& job) const;
  /// `own` stands in for a name that is empty or no longer configured.
  ResourceId resource_named(std::string_view name, ResourceId own) const;
  ResourceId scouted_resource(ResourceId own) const;
  std::vector<ResourceId> named_storage(const Tag& tag, Classification& job) const;
  void add_files(const Tag& tag, bool by_prefix, Classification& job) const;
  void add_claims(const Tag& tag, const std::vector<ResourceId>& named, const Weighing& weighed,
                  double cpus, Demand& demand) const;

  const Config* config_;
  PathIndex paths_;
  std::vector<std::string> attributes_;
  std::vector<ResourceId> attribute_resources_;
  std::unordered_map<std::string_view, ResourceId> by_name_;
  /// The first resource that the nodes guard.
  ResourceId first_guarded_ = kNoResource;
  MountIndex mounts_{*config_};
  bool reads_work_dir_ = !mounts_.empty();
};

/// Adds to the claim on the same resource, if there is one.
void add_claim(std::vector<Claim>& claims, const Claim& claim);

/// Adds a component of a heterogeneous job to the demand of the whole, which starts or waits as
/// one. A component with replicas takes the first.
void add_component(Demand& whole, const Demand& component);

}  // namespace iogate
