#include "plugin/ctld/slurm_host.hpp"

#include "plugin/ctld/job_cpus.hpp"
#include "plugin/ctld/job_env.hpp"
#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/job_view.hpp"
#include "plugin/ctld/obstacle.hpp"
#include "plugin/ctld/time_limits.hpp"

namespace iogate::ctld {
namespace {

using Wait = JobView::Wait;

job_record_t* find_pending(JobId id) {
  job_record_t* job = find_job_record(id);
  return job != nullptr && is_pending(job) ? job : nullptr;
}

/// Calls `action` on those records of a job whose reason is the gate's to write.
template <typename Action>
void for_each_reason(JobId id, Action action) {
  job_record_t* job = find_pending(id);
  if (job == nullptr) return;
  for_whole(job, [&](job_record_t* part) {
    if (is_pending(part) && part->priority != 0 && wait_of(part) != Wait::kOther) action(part);
  });
}

/// A parked job is not looked at again, so Slurm must first have found it free of dependencies and
/// set the time from which it accrues age.
bool can_be_parked(job_record_t* job) { return is_parked(job) || job_independent(job); }

/// Slurm checks a deadline only for the jobs in its scheduling queue. This ends a job that is late.
void check_deadline(job_record_t* job) {
  if (is_parked(job) && job->deadline != 0 && job->deadline != NO_VAL) {
    deadline_ok(job, const_cast<char*>("iogate"));
  }
}

bool has_started_in_part(job_record_t* leader) {
  bool started = false;
  for_whole(leader, [&](const job_record_t* part) { started = started || holds_slots(part); });
  return started;
}

}  // namespace

SlurmHost::SlurmHost(std::shared_ptr<const Site> site, Mode mode, Roles roles,
                     std::function<void(Urgency)> request_sweep)
    : site_(std::move(site)),
      mode_(roles.gates() ? mode : Mode::kOff),
      roles_(roles),
      request_sweep_(std::move(request_sweep)),
      engine_(site_->config, mode_, *this, static_cast<std::uint64_t>(time(nullptr))) {
  if (roles.select && mode_ != Mode::kOff) nodes_.emplace(site_->config);
}

std::optional<std::string> SlurmHost::forecast(const Classification& job,
                                               const job_desc_msg_t* request) const {
  // Slurm has yet to fill in the partition's default.
  const Seconds limit =
      request->time_limit == INFINITE
          ? Seconds::max()
          : Seconds(request->time_limit == NO_VAL ? 0 : 60.0 * request->time_limit);
  const Verdict verdict = engine_.forecast(job.demand, limit);
  // Batch jobs are meant to wait, so only a closure is news to their owner.
  if (verdict.admitted() || (request->script != nullptr && !verdict.waits_for(Cause::Kind::kAdmin)))
    return std::nullopt;
  return describe(verdict, site_->config,
                  verdict.waits_for(Cause::Kind::kFile)
                      ? job.file_names[verdict.file]
                      : engine_.gate().limit_behind(verdict, job.demand, now()));
}

void SlurmHost::add_reason(job_record_t* job, CostAnswer& answer) const {
  job_record_t* leader = leader_of(job);
  if (!is_pending(leader)) return;
  const Demand demand = classify(leader).demand;
  const Verdict verdict = engine_.verdict_on(view_of_whole(leader, *site_), demand);
  if (verdict.admitted()) return;
  (mode_ == Mode::kObserve ? answer.would_hold : answer.reason) =
      reason_for(leader, verdict, demand, Wording::kLive);
}

void SlurmHost::created(job_record_t* job) {
  if (!site_->may_weigh(job)) return;
  const Decision decision = engine_.admit_new(view_of(job, *site_));
  if (decision.answer == Answer::kStart) return;
  if (job->state_reason == WAIT_NO_REASON && job_independent(job)) {
    park(job, reason_for(job, decision.verdict, *decision.demand));
  }
}

Decision SlurmHost::admit(job_record_t* job) {
  job_record_t* leader = leader_of(job);
  // Refusing one component of a job that is starting would make Slurm requeue the others.
  if (!is_pending(job) || !is_pending(leader) || has_started_in_part(leader)) return {};
  return engine_.admit(view_of_whole(leader, *site_));
}

StartAnswer SlurmHost::may_start(job_record_t* job) {
  const Decision decision = admit(job);
  if (decision.answer == Answer::kKeepNodes) return StartAnswer::kNotYet;
  if (decision.answer == Answer::kPark) {
    if (job->priority != 0)
      park(job, reason_for(leader_of(job), decision.verdict, *decision.demand));
    return StartAnswer::kPassOver;
  }
  // The main pass stops at a job that waits for nodes, but goes on past one that this hook refuses.
  // Backfill needs no such help: it has reserved the nodes.
  const bool yields = engine_.keeps_nodes() && (job->bit_flags & BACKFILL_SCHED) == 0 &&
                      is_pending(job) && engine_.must_yield(view_of(job, *site_));
  return yields ? StartAnswer::kNotYet : StartAnswer::kStart;
}

int SlurmHost::select(job_record_t* job, bitstr_t* nodes, bool run_now, const StockTest& stock) {
  const Decision decision = admit(job);
  if (decision.answer == Answer::kKeepNodes && !run_now) return stock(nodes, true);
  // This ends the pass for the partition. The sweep parks the job and asks for another pass.
  if (decision.answer != Answer::kStart) return ESLURM_NODES_BUSY;
  if (!engine_.enforces() || !nodes_ || !is_pending(job) || !site_->may_weigh(job)) {
    return stock(nodes, true);
  }
  const bool is_weighed = decision.demand != nullptr && job->het_job_id == 0;
  const Demand own = is_weighed ? Demand{} : classify(job).demand;
  const Demand& demand = is_weighed ? *decision.demand : own;
  if (!demand.can_be_held() || engine_.is_deadlocked(view_of(job, *site_), demand)) {
    return stock(nodes, true);
  }
  const int result = nodes_->place(job, demand, nodes, run_now, stock, now());
  if (result != SLURM_SUCCESS && nodes_->is_crowded()) request_sweep_(Urgency::kSoon);
  return result;
}

void SlurmHost::began(job_record_t* job, RunLog& runs) {
  // A restart replays the start of a job whose nodes are still booting.
  if (!is_pending(job)) return;
  name_job_service(job, site_->config, site_->names);
  begin_time_limit(job);
  const Classification weighed =
      site_->classify(job, std::max(job->total_cpus, 1U), engine_.costs());
  const JobView seen = view_of(job, *site_);
  runs.began(job, weighed, engine_.held_for(seen));
  if (mode_ == Mode::kOff) return;
  const Demand& demand = weighed.demand;
  const ResourceId storage = engine_.start(seen, demand, view(job->account));
  const bool io_bound =
      demand.is_measured ? demand.io_bound() : site_->classifier.is_io_bound(demand.weight);
  record_start(job, site_->config, demand, io_bound, storage);
}

void SlurmHost::ended(job_record_t* job) {
  // Slurm also reports a resize as an end.
  if (!holds_slots(job)) engine_.end(view_of(job, *site_));
}

std::vector<JobId> SlurmHost::list_jobs() {
  if (nodes_) nodes_->expire(now());
  const bool wants_all = !std::exchange(has_listed_, true);
  const std::vector<job_record_t*> jobs = items_in<job_record_t>(job_list);
  std::vector<JobId> ids;
  ids.reserve(jobs.size());
  for (const job_record_t* job : jobs) {
    if (wants_all || !IS_JOB_FINISHED(job)) ids.push_back(job->job_id);
  }
  return ids;
}

std::optional<JobView> SlurmHost::review(JobId id) {
  job_record_t* job = find_job_record(id);
  if (job == nullptr) return std::nullopt;
  if (is_pending(job)) check_deadline(job);
  if (!is_pending(job)) return view_of(job, *site_);
  if (const job_record_t* leader = leader_of(job); leader != job) {
    if (is_pending(leader)) return std::nullopt;
    JobView left_behind = view_of(job, *site_);
    left_behind.fingerprint = 0;
    return left_behind;
  }
  bool is_independent = true;
  for_whole(job, [&](job_record_t* part) {
    correct_reason(part);
    const bool may_be_parked = engine_.enforces() && is_pending(part) && part->priority != 0 &&
                               site_->may_weigh(part) && wait_of(part) != Wait::kOther;
    if (may_be_parked && !can_be_parked(part)) is_independent = false;
  });
  JobView seen = view_of_whole(job, *site_);
  seen.is_eligible = seen.is_eligible && is_independent;
  return seen;
}

/// Slurm blames a burst buffer for each kNotYet, when the job really waits for an earlier one.
void SlurmHost::correct_reason(job_record_t* job) const {
  const bool blames_buffer = job->state_reason == WAIT_BURST_BUFFER_STAGING ||
                             job->state_reason == WAIT_BURST_BUFFER_RESOURCE;
  if (roles_.burst_buffer && blames_buffer) job->state_reason = WAIT_PRIORITY;
}

Classification SlurmHost::classify(const job_record_t* job) const {
  const std::uint32_t cpus = is_pending(job) ? expected_cpus(job) : std::max(job->total_cpus, 1U);
  return site_->classify(job, cpus, engine_.costs());
}

Classification SlurmHost::cost_of(const job_record_t* job) const {
  Classification now = classify(job);
  if (is_pending(job)) return now;
  const float weight_now = now.demand.weight;
  recall_start(job, site_->config, now.demand);
  if (const Demand* charge = engine_.gate().charge_of(job->job_id)) now.demand = *charge;
  std::erase_if(now.demand.claims, [&](Claim claim) { return !claim.applies(now.demand.storage); });
  for (Claim& claim : now.demand.claims) claim.replica = false;
  const bool is_measured = engine_.is_measured(job->job_id);
  if (is_measured && now.least_weight > 0 && fits(now.demand.weight, now.least_weight)) {
    now.source = WeightSource::kFloor;
  } else if (is_measured || now.demand.weight != weight_now) {
    now.source = is_measured ? WeightSource::kMeasured : WeightSource::kStart;
    now.rule = nullptr;
  }
  return now;
}

Classification SlurmHost::weigh(JobId id) {
  job_record_t* job = find_job_record(id);
  if (job == nullptr) return {};
  if (!is_pending(job)) {
    Classification started = classify(job);
    recall_start(job, site_->config, started.demand);
    return started;
  }
  if (job->het_job_list == nullptr) return classify(job);
  Classification whole;
  for_whole(job,
            [&](const job_record_t* part) { add_component(whole.demand, classify(part).demand); });
  return whole;
}

Obstacle SlurmHost::probe(JobId id) {
  job_record_t* job = find_pending(id);
  if (job == nullptr) return Obstacle::kOther;
  Obstacle worst = Obstacle::kNone;
  for_whole(job, [&](job_record_t* part) { worst = std::max(worst, obstacle_to(part)); });
  return worst;
}

void SlurmHost::hold(JobId id, Wait wait, const Verdict& verdict, const Demand& demand) {
  std::string reason;
  for_each_reason(id, [&](job_record_t* part) {
    if (reason.empty()) reason = reason_for(part, verdict, demand);
    if (!is_parked(part)) debug2("%s: JobId=%u held", reason.c_str(), part->job_id);
    if (wait == Wait::kKept) return keep_in_queue(part, reason);
    if (can_be_parked(part)) park(part, reason);
  });
}

std::string SlurmHost::reason_for(const job_record_t* job, const Verdict& verdict,
                                  const Demand& demand, Wording wording) const {
  std::string detail = engine_.gate().limit_behind(verdict, demand, now());
  if (verdict.waits_for(Cause::Kind::kFile) && verdict.file < demand.files.size() &&
      (slurm_conf.private_data & PRIVATE_DATA_JOBS) == 0) {
    for (const std::string& name : site_->classify(job, 1).file_names) {
      if (file_key(name) == demand.files[verdict.file].key) detail = name;
    }
  }
  return describe(verdict, site_->config, detail, wording);
}

/// squeue --start shows it.
void SlurmHost::expect_start(JobId id, std::optional<WallTime> time) {
  const double latest = std::numeric_limits<std::int32_t>::max();
  for_each_reason(id, [&](job_record_t* part) {
    if (is_parked(part))
      part->start_time = time ? static_cast<time_t>(std::min(unix_seconds(*time), latest)) : 0;
  });
}

void SlurmHost::release(JobId id) { for_each_reason(id, unpark); }

int SlurmHost::set_boost(JobId id, int boost) {
  job_record_t* job = find_pending(id);
  if (job == nullptr) return 0;
  ctld::set_boost(job, boost > 0 && job->het_job_id == 0 && boost_is_possible() ? boost : 0);
  return boost_of(job);
}

/// As in Slurm's own pass, where a job that waits for nodes closes its partition's to later ones.
/// A job that has other nodes to go to is left alone: backfill's reservation is all that holds it.
bool SlurmHost::competes(JobId id, JobId first_id) {
  const job_record_t* job = find_pending(id);
  const job_record_t* first = find_pending(first_id);
  if (job == nullptr || first == nullptr || view(job->resv_name) != view(first->resv_name))
    return false;
  bitstr_t* own = job->part_ptr != nullptr ? job->part_ptr->node_bitmap : nullptr;
  bitstr_t* named = first->details->req_node_bitmap;
  if (own == nullptr || (named != nullptr && static_cast<std::uint32_t>(bit_set_count(named)) >=
                                                 first->details->min_nodes)) {
    return false;
  }
  const std::vector<part_record_t*> partitions = partitions_of(first);
  return std::any_of(partitions.begin(), partitions.end(), [own](const part_record_t* partition) {
    return partition->node_bitmap != nullptr && bit_super_set(own, partition->node_bitmap) != 0;
  });
}

Verdict SlurmHost::check_placement(JobId id, const Demand& demand) {
  const job_record_t* job = nodes_ && nodes_->is_crowded() ? find_pending(id) : nullptr;
  return job != nullptr ? nodes_->check(job, demand, now()) : Verdict{};
}

void SlurmHost::note_running(JobId id, const Demand& demand) {
  const job_record_t* job = nodes_ ? find_job_record(id) : nullptr;
  if (job != nullptr) nodes_->add(job, demand);
}

void SlurmHost::note_ended(JobId id) {
  if (nodes_) nodes_->remove(id, now());
}

}  // namespace iogate::ctld
