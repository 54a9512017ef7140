#pragma once

#include <memory>

#include "common/config/unix_names.hpp"
#include "gate/policy/classify.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// The options of the SPANK plugin, from a job or the request for one.
template <typename Job>
TagOptions tag_options_of(const Job* job) {
  constexpr std::string_view kPrefix = "_SLURM_SPANK_OPTION_iogate_io_";
  TagOptions options;
  for (std::uint32_t i = 0; i < job->spank_job_env_size; ++i) {
    const char* text = job->spank_job_env[i];
    std::string_view entry = text != nullptr ? text : "";
    if (!entry.starts_with(kPrefix)) continue;
    entry.remove_prefix(kPrefix.size());
    const std::string_view value = entry.substr(entry.find('=') + 1);
    if (entry.starts_with("weight=")) options.io_weight = value;
    if (entry.starts_with("tags=")) options.io_tags = value;
  }
  return options;
}

/// One accepted configuration, applied to Slurm's records.
class Site {
 public:
  Site(Config configuration, UnixNames unix_names);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  /// Without `costs`, only its tag and the rules weigh the job.
  Classification classify(const job_record_t* job, std::uint32_t cpus,
                          const Costs* costs = nullptr) const;
  Classification classify(const job_desc_msg_t* request, const Costs* costs) const;
  /// With a comment that is not the job's yet.
  Classification classify_with(const job_record_t* job, std::uint32_t cpus,
                               const char* comment) const;

  /// False for a job that surely has no weight and no file.
  template <typename Job>
  bool may_weigh(const Job* job) const {
    return job->comment != nullptr || !tag_options_of(job).empty() || classifier.weighs_untagged();
  }
  /// Changes whenever classify() would give another result for the same number of CPUs.
  std::uint64_t fingerprint(const job_record_t* job) const;

  const Config config;
  const Classifier classifier;
  const UnixNames names;

 private:
  JobFacts facts_of(const job_record_t* job, std::uint32_t cpus) const;
};

}  // namespace iogate::ctld
