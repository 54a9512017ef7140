#include "plugin/ctld/site.hpp"

#include "common/util/hash.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

std::string_view qos_of(const job_record_t* job) {
  return job->qos_ptr != nullptr ? view(job->qos_ptr->name) : std::string_view();
}

std::string_view work_dir_of(const job_record_t* job) {
  return job->details != nullptr ? view(job->details->work_dir) : std::string_view();
}

/// The account that Slurm will give the job, which is not filled in yet at submission.
std::string account_of(const job_desc_msg_t* request) {
  if (request->account != nullptr || assoc_mgr_user_list == nullptr) {
    return std::string(view(request->account));
  }
  // The result points into the user's record, which an update from slurmdbd may free.
  assoc_mgr_lock_t levels{};
  levels.user = READ_LOCK;
  const AccountingLock lock(levels);
  slurmdb_user_rec_t user{};
  user.uid = request->user_id;
  assoc_mgr_fill_in_user(acct_db_conn, &user, accounting_enforce, nullptr, true);
  return std::string(view(user.default_acct));
}

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

}  // namespace

Site::Site(Config configuration, UnixNames unix_names)
    : config(std::move(configuration)), classifier(config), names(std::move(unix_names)) {}

JobFacts Site::facts_of(const job_record_t* job, std::uint32_t cpus) const {
  return {.account = view(job->account),
          .group = names.group(job->group_id),
          .partition = view(job->partition),
          .qos = qos_of(job),
          .user = names.user(job->user_id),
          .name = view(job->name),
          .uid = job->user_id,
          .cpus = cpus,
          .work_dir = work_dir_of(job),
          .licences = view(job->licenses),
          .first_id = first_id_of(job),
          .options = tag_options_of(job)};
}

Classification Site::classify_with(const job_record_t* job, std::uint32_t cpus,
                                   const char* comment) const {
  return classifier.classify(view(comment), facts_of(job, cpus));
}

Classification Site::classify(const job_record_t* job, std::uint32_t cpus,
                              const Costs* costs) const {
  JobFacts facts = facts_of(job, cpus);
  facts.costs = costs;
  return classifier.classify(view(job->comment), facts);
}

Classification Site::classify(const job_desc_msg_t* request, const Costs* costs) const {
  const std::string account =
      config.vos.size() > 1 || !config.rules.empty() || costs != nullptr ? account_of(request) : "";
  const char* partition = request->partition != nullptr ? request->partition : default_part_name;
  return classifier.classify(view(request->comment),
                             {.account = account,
                              .group = names.group(request->group_id),
                              .partition = view(partition),
                              .qos = view(request->qos),
                              .user = names.user(request->user_id),
                              .name = view(request->name),
                              .uid = request->user_id,
                              .cpus = request->min_cpus == NO_VAL ? 1 : request->min_cpus,
                              .work_dir = view(request->work_dir),
                              .licences = view(request->licenses),
                              .costs = costs,
                              .options = tag_options_of(request)});
}

std::uint64_t Site::fingerprint(const job_record_t* job) const {
  std::uint64_t print = hash_of(view(job->comment));
  const bool reads_all = !config.rules.empty() || classifier.is_measuring();
  print = mix(print, hash_of(view(job->account)));
  if (classifier.reads_work_dir()) print = mix(print, hash_of(work_dir_of(job)));
  if (!reads_all) return print;
  print = mix(print, hash_of(view(job->partition)));
  print = mix(print, hash_of(view(job->name)));
  print = mix(print, hash_of(view(job->licenses)));
  return mix(print, job->qos_id);
}

}  // namespace iogate::ctld
