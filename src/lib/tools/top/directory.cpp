#include "tools/top/directory.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "gate/policy/classify.hpp"
#include "tools/slurm/client.hpp"

namespace iogate::top {
namespace {

/// squeue holds slurmctld's job lock, and on a busy cluster every refresh has some new job.
constexpr Seconds kQueryGap{10};
/// The traffic is worth showing without names, also while slurmctld is down.
constexpr Seconds kQueryTime{10};

std::uint32_t number(const std::string& text) {
  return static_cast<std::uint32_t>(std::clamp(parse_number(text).value_or(0), 0.0, 4294967295.0));
}

JobDirectory ask_slurm(const Config& config) {
  enum {
    kNumber,
    kId,
    kUser,
    kUid,
    kGroup,
    kAccount,
    kPartition,
    kQos,
    kCpus,
    kName,
    kComment,
    kDir,
    kLicences
  };
  const Classifier classifier(config);
  JobDirectory directory;
  for (const std::vector<std::string>& job :
       query_jobs({"JobID", "JobArrayID", "UserName", "UserID", "GroupName", "Account", "Partition",
                   "QOS", "NumCPUs", "Name", "Comment", "WorkDir", "Licenses"},
                  {"--states=running,suspended,completing,completed,failed,cancelled,timeout"},
                  kQueryTime)) {
    const JobFacts facts{.account = job[kAccount],
                         .group = job[kGroup],
                         .partition = job[kPartition],
                         .qos = job[kQos],
                         .user = job[kUser],
                         .name = job[kName],
                         .uid = number(job[kUid]),
                         .cpus = number(job[kCpus]),
                         .work_dir = job[kDir],
                         .licences = job[kLicences]};
    const Classification weighed = classifier.classify(job[kComment], facts);
    JobDetails& details = directory[number(job[kNumber])];
    details = {job[kId], job[kUser], job[kAccount], job[kName], static_cast<double>(facts.cpus),
               {}};
    if (weighed.source != WeightSource::kDefault) details.declared_weight = weighed.demand.weight;
  }
  return directory;
}

}  // namespace

void DirectoryCache::refresh(const std::vector<service::JobUsage>& jobs) {
  const auto is_known = [this](const service::JobUsage& job) { return known_.contains(job.job); };
  if (steady_now() < next_query_ || std::all_of(jobs.begin(), jobs.end(), is_known)) return;
  try {
    known_ = ask_slurm(config_);
    problem_.clear();
  } catch (const Error& error) {
    problem_ = error.what();
  }
  next_query_ = steady_now() + kQueryGap;
}

JobDirectory DirectoryCache::details_of(const std::vector<service::JobUsage>& jobs) const {
  JobDirectory directory;
  UserNames users;
  for (const service::JobUsage& job : jobs) {
    if (const auto found = known_.find(job.job); found != known_.end()) {
      directory.insert(*found);
      continue;
    }
    directory[job.job] = {std::to_string(job.job), users.of(job.uid), "", "", 0, {}};
  }
  return directory;
}

}  // namespace iogate::top
