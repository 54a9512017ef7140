#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "policy/classify.hpp"

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// One accepted configuration. Making one looks up users and groups, which may use the network;
/// using one does not.
class Site {
 public:
  explicit Site(Config configuration);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  Classification classify(const job_record_t* job) const;
  Classification classify(const job_desc_msg_t* request) const;
  /// With a comment that is not the job's yet.
  Classification classify(const job_record_t* job, const char* comment) const;

  /// False for a job that surely has no weight and no file.
  bool may_weigh(const char* comment) const {
    return comment != nullptr || classifier.weighs_untagged() || learned() != nullptr;
  }
  /// Changes whenever classify() would give another result for the same number of CPUs.
  std::uint64_t fingerprint(const job_record_t* job) const;

  const Config config;
  const Classifier classifier;
  /// It outlasts configurations, and the job lock guards it. Null while nothing has been learned.
  static std::shared_ptr<const LearnedWeights>& learned();

 private:
  /// Only the users and groups that the configuration names.
  std::unordered_map<std::uint32_t, std::string> users_;
  std::unordered_map<std::uint32_t, std::string> groups_;
};

}  // namespace iogate::ctld
