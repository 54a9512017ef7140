#pragma once

#include <memory>

#include "config/unix_names.hpp"
#include "policy/classify.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// One accepted configuration, applied to Slurm's records.
class Site {
 public:
  Site(Config configuration, UnixNames unix_names);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  Classification classify(const job_record_t* job, std::uint32_t cpus) const {
    return classify(job, cpus, job->comment);
  }
  Classification classify(const job_record_t* job, std::uint32_t cpus,
                          const Siblings& siblings) const;
  Classification classify(const job_desc_msg_t* request) const;
  /// With a comment that is not the job's yet.
  Classification classify(const job_record_t* job, std::uint32_t cpus, const char* comment) const;

  /// False for a job that surely has no weight and no file.
  bool may_weigh(const char* comment) const {
    return comment != nullptr || classifier.weighs_untagged() || learned() != nullptr;
  }
  /// Changes whenever classify() would give another result for the same number of CPUs.
  std::uint64_t fingerprint(const job_record_t* job) const;

  const Config config;
  const Classifier classifier;
  const UnixNames names;
  /// It outlasts configurations, and the job lock guards it. Null while nothing has been learned.
  static std::shared_ptr<const LearnedWeights>& learned();

 private:
  JobFacts facts_of(const job_record_t* job, std::uint32_t cpus) const;
};

}  // namespace iogate::ctld
