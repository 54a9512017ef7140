#include "plugin/ctld/keeper.hpp"

#include <sys/wait.h>

#include "plugin/ctld/job_env.hpp"
#include "plugin/ctld/job_record.hpp"
#include "util/hash.hpp"

namespace iogate::ctld {
namespace {

Outcome outcome_of(const job_record_t* job, const Config& config, ResourceId storage) {
  if (job == nullptr) return Outcome::kOther;
  const auto status = static_cast<int>(job->exit_code);
  if (status == 0) return IS_JOB_COMPLETE(job) ? Outcome::kSucceeded : Outcome::kOther;
  if (storage == kNoResource || !WIFEXITED(status)) return Outcome::kOther;
  const std::vector<int>& codes = config.resources[storage].control.failure_codes;
  const bool listed = std::count(codes.begin(), codes.end(), WEXITSTATUS(status)) > 0;
  return listed ? Outcome::kStorageFailed : Outcome::kOther;
}

bool has_started_in_part(const job_record_t* leader) {
  const std::vector<job_record_t*> components = jobs_in(leader->het_job_list);
  return std::any_of(components.begin(), components.end(), holds_slots);
}

}  // namespace

Keeper::Keeper(const Inputs& inputs, Roles roles)
    : inputs_(inputs),
      roles_(roles),
      gate_(site().config, static_cast<std::uint64_t>(time(nullptr))) {
  update(inputs);
  if (!is_active()) return;
  if (roles.select) nodes_.emplace(site().config);
  for (job_record_t* job : jobs_in(job_list)) restore(job);
}

/// Jobs that have ended still count against their files if they started within the window.
void Keeper::restore(job_record_t* job) {
  if (job->details == nullptr || IS_JOB_PENDING(job) || job->nodes == nullptr) return;
  const Time now = steady_now();
  const Time started = steady_from(job->start_time, now, wall_now());
  if (!holds_slots(job) && started + site().config.settings.same_file_window < now) return;
  Demand demand = site().classify(job).demand;
  recall_start(job, site().config, demand);
  if (!holds_slots(job)) demand.claims.clear();
  if (demand.claims.empty() && demand.files.empty()) return;
  gate_.restore(job->job_id, demand, started);
  if (holds_slots(job)) {
    running_[job->job_id] = demand.storage;
    if (nodes_) nodes_->add(job, demand);
  } else {
    gate_.finish(job->job_id, outcome_of(job, site().config, kNoResource), now);
  }
}

void Keeper::update(const Inputs& inputs) {
  inputs_ = inputs;
  for (const Inputs::Reading& reading : inputs_.readings) {
    if (const std::optional<ResourceId> id = site().config.find_resource(reading.entry.name)) {
      const SnapshotEntry& entry = reading.entry;
      gate_.observe(*id, {entry.load, entry.budget, entry.file_pace}, reading.taken_at);
    }
  }
  apply_overrides();
}

void Keeper::apply_overrides() {
  for (ResourceId id = 0; id < site().config.resources.size(); ++id) {
    const Overrides::Entry* entry = override_of(id);
    gate_.set_override(id, entry != nullptr ? entry->order : Override{});
  }
}

Keeper::Entry* Keeper::entry_for(job_record_t* job) {
  const std::vector<job_record_t*> components = jobs_in(job->het_job_list);
  bool weighed = components.empty() && site().may_weigh(job->comment);
  std::uint64_t print = weighed ? site().fingerprint(job) : 0;
  std::uint32_t cpus = weighed ? requested_cpus(job) : 0;
  for (const job_record_t* component : components) {
    weighed = weighed || site().may_weigh(component->comment);
    print = mix(print, site().fingerprint(component));
    cpus += requested_cpus(component);
  }
  if (!weighed) return nullptr;

  Entry& entry = pending_[job->job_id];
  if (entry.fingerprint == print && entry.cpus == cpus) return &entry;
  // Slurm may adjust a job's CPUs as it tries to start it, and that must not cost it its ticket.
  if (entry.fingerprint != print) entry = {{}, print, {}};
  entry.cpus = cpus;
  entry.demand = components.empty() ? site().classify(job).demand : Demand{};
  for (const job_record_t* component : components) {
    add_component(entry.demand, site().classify(component).demand);
  }
  return &entry;
}

bool Keeper::is_released_by_admin(const job_record_t* job) const {
  const std::optional<WallTime>& released = inputs_.overrides.released_at;
  const time_t eligible = job->details->begin_time;
  return released && eligible != 0 && static_cast<double>(eligible + 1) <= unix_seconds(*released);
}

std::optional<std::string> Keeper::forecast(const Classification& job) const {
  if (!enforces() || !job.demand.can_be_held()) return std::nullopt;
  const Verdict verdict = gate_.admit(job.demand, nullptr, steady_now());
  if (verdict.admitted()) return std::nullopt;
  return describe(verdict, site().config,
                  verdict.concerns_file() ? job.file_names[verdict.file] : "");
}

Verdict Keeper::judge(job_record_t* job) {
  job_record_t* leader = leader_of(job);
  const Entry* entry = entry_for(leader);
  if (entry == nullptr) return {};
  const Demand& demand = entry->demand;
  // Refusing one component of a job that is starting would make Slurm requeue the others.
  const bool unconditional = is_released_by_admin(leader) || has_started_in_part(leader);
  const Verdict verdict =
      gate_.admit(demand, entry->quota > 0 ? &entry->verdict : nullptr, steady_now());
  if (unconditional && !verdict.admitted()) return {.resource = demand.storage};
  return verdict;
}

std::optional<std::string> Keeper::refusal(job_record_t* job) {
  last_begun_ = nullptr;
  if (!is_active() || !is_pending(job)) return std::nullopt;
  // A requeued job comes back under its old id.
  if (!running_.empty()) finish(job->job_id, job);
  asked_ = {job, job->job_id, judge(job)};
  if (asked_.verdict.admitted() || !enforces()) return std::nullopt;
  job_record_t* leader = leader_of(job);
  Entry& entry = pending_.at(leader->job_id);
  entry.quota = 0;
  entry.verdict = asked_.verdict;
  return reason_for(leader, asked_.verdict);
}

std::string Keeper::reason_for(job_record_t* job, const Verdict& verdict) const {
  std::string file;
  if (verdict.concerns_file() && (slurm_conf.private_data & PRIVATE_DATA_JOBS) == 0) {
    const FileKey key = pending_.at(job->job_id).demand.files.at(verdict.file).key;
    for (const std::string& name : site().classify(job).file_names) {
      if (file_key(name) == key) file = name;
    }
  }
  return describe(verdict, site().config, file);
}

int Keeper::place(job_record_t* job, bitstr_t* nodes, bool run_now, const StockTest& stock) {
  if (!enforces() || !nodes_ || !site().may_weigh(job->comment)) return stock(nodes, true);
  const auto entry = pending_.find(job->job_id);
  const bool cached = entry != pending_.end() && job->het_job_id == 0;
  const Demand fresh = cached ? Demand{} : site().classify(job).demand;
  const Demand& demand = cached ? entry->second.demand : fresh;
  if (!demand.can_be_held()) return stock(nodes, true);
  return nodes_->place(job, demand, nodes, run_now, stock, steady_now());
}

bool Keeper::began(job_record_t* job) {
  // With both plugins loaded each start is reported twice, and a restart replays some.
  if (!is_active() || !is_pending(job) || std::exchange(last_begun_, job) == job) return false;
  const Time now = steady_now();
  const Asked asked = asked_.job == job ? asked_ : Asked{job, job->job_id, judge(job)};
  asked_ = {};

  // An array's started task has a new id by now. The entry stays with the tasks that remain.
  const auto entry = pending_.find(asked.id);
  const bool cached = entry != pending_.end() && job->het_job_id == 0;
  const Demand demand = cached ? entry->second.demand : site().classify(job).demand;
  Verdict verdict = asked.verdict;
  if (!cached && verdict.admitted()) verdict.resource = demand.storage;
  if (entry != pending_.end() && entry->second.quota > 0) --entry->second.quota;
  if (entry != pending_.end()) entry->second.excused_until = 0;

  ResourceId storage = demand.storage;
  const bool charged = !demand.claims.empty() || !demand.files.empty();
  if (charged) {
    const Seconds waited = now - steady_from(job->details->begin_time, now, wall_now());
    storage = gate_.start(job->job_id, demand, verdict,
                          job->details->begin_time != 0 ? waited : Seconds(0), now);
    running_[job->job_id] = storage;
  }
  if (nodes_) nodes_->add(job, demand);
  record_start(job, site().config, demand, site().classifier.is_io_bound(demand.weight), storage);

  const bool could_boost = turns_.allowed();
  turns_.note_start(requested_cpus(job), others_wait_ && boost_of(job) > 0, cluster_cpus);
  set_boost(job, 0);
  return charged || turns_.allowed() != could_boost;
}

bool Keeper::ended(job_record_t* job) {
  // Slurm also reports a resize as an end.
  if (holds_slots(job)) return false;
  const bool was_charged = finish(job->job_id, job);
  if (nodes_) nodes_->remove(job->job_id, steady_now());
  return was_charged || pending_.contains(job->job_id);
}

bool Keeper::finish(JobId id, const job_record_t* job) {
  const auto entry = running_.extract(id);
  if (entry.empty()) return false;
  gate_.finish(id, outcome_of(job, site().config, entry.mapped()), steady_now());
  if (nodes_) nodes_->remove(id, steady_now());
  return true;
}

}  // namespace iogate::ctld
