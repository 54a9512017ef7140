#include "plugin/ctld/site.hpp"

#include <grp.h>
#include <pwd.h>

#include "plugin/ctld/job_record.hpp"
#include "usage/learned.hpp"
#include "util/hash.hpp"

namespace iogate::ctld {
namespace {

using Names = std::unordered_map<std::uint32_t, std::string>;

template <typename Entry, typename Id>
void look_up(const std::vector<std::string>& names,
             int (*find)(const char*, Entry*, char*, std::size_t, Entry**), Id Entry::*id,
             Names& found) {
  // A grid VO's group can list thousands of pool accounts.
  constexpr std::size_t kBufferSize = std::size_t{1} << 20;
  std::vector<char> buffer(names.empty() ? 0 : kBufferSize);
  for (const std::string& name : names) {
    Entry entry{};
    Entry* result = nullptr;
    find(name.c_str(), &entry, buffer.data(), buffer.size(), &result);
    if (result != nullptr) found.emplace(entry.*id, name);
  }
}

std::string_view name_in(const Names& names, std::uint32_t id) {
  const auto found = names.find(id);
  return found == names.end() ? std::string_view() : found->second;
}

std::string_view qos_of(const job_record_t* job) {
  return job->qos_ptr != nullptr ? view(job->qos_ptr->name) : std::string_view();
}

/// The account that Slurm will give the job, which is not filled in yet at submission.
std::string account_of(const job_desc_msg_t* request) {
  if (request->account != nullptr || assoc_mgr_user_list == nullptr) {
    return std::string(view(request->account));
  }
  slurmdb_user_rec_t user{};
  user.uid = request->user_id;
  assoc_mgr_fill_in_user(acct_db_conn, &user, accounting_enforce, nullptr, false);
  return std::string(view(user.default_acct));
}

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

}  // namespace

Site::Site(Config configuration) : config(std::move(configuration)), classifier(config) {
  for (const Rule& rule : config.rules) look_up(rule.users, getpwnam_r, &passwd::pw_uid, users_);
  for (const VoConfig& vo : config.vos) look_up(vo.groups, getgrnam_r, &group::gr_gid, groups_);
}

std::shared_ptr<const LearnedWeights>& Site::learned() {
  // Never destroyed, because the threads may still run while the process exits.
  static auto* const weights = new std::shared_ptr<const LearnedWeights>;
  return *weights;
}

Classification Site::classify(const job_record_t* job) const { return classify(job, job->comment); }

Classification Site::classify(const job_record_t* job, const char* comment) const {
  return classifier.classify(view(comment), {.account = view(job->account),
                                             .group = name_in(groups_, job->group_id),
                                             .partition = view(job->partition),
                                             .qos = qos_of(job),
                                             .user = name_in(users_, job->user_id),
                                             .name = view(job->name),
                                             .uid = job->user_id,
                                             .cpus = requested_cpus(job),
                                             .learned = learned().get()});
}

Classification Site::classify(const job_desc_msg_t* request) const {
  const std::string account =
      config.vos.size() > 1 || !config.rules.empty() || learned() ? account_of(request) : "";
  const char* partition = request->partition != nullptr ? request->partition : default_part_name;
  return classifier.classify(view(request->comment),
                             {.account = account,
                              .group = name_in(groups_, request->group_id),
                              .partition = view(partition),
                              .qos = view(request->qos),
                              .user = name_in(users_, request->user_id),
                              .name = view(request->name),
                              .uid = request->user_id,
                              .cpus = request->min_cpus == NO_VAL ? 1 : request->min_cpus,
                              .learned = learned().get()});
}

std::uint64_t Site::fingerprint(const job_record_t* job) const {
  std::uint64_t print = hash_of(view(job->comment));
  const std::uint64_t lesson = learned() ? learned()->stamp(view(job->name)) : 0;
  if (lesson != 0) print = mix(print, lesson);
  if (config.vos.size() > 1 || !config.rules.empty() || lesson != 0)
    print = mix(print, hash_of(view(job->account)));
  if (config.rules.empty()) return print;
  print = mix(print, hash_of(view(job->partition)));
  print = mix(print, hash_of(view(job->name)));
  return mix(print, job->qos_id);
}

}  // namespace iogate::ctld
