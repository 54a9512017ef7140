#include <algorithm>

#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/keeper.hpp"

namespace iogate::ctld {
namespace {

/// How soon to look whether Slurm has started what was released.
constexpr Seconds kRecheck{0.1};
/// A released job that no scheduling pass has reached in this many seconds is stalled.
constexpr std::uint32_t kPassWait = 5;
/// Only backfill starts a heterogeneous job, so it is given longer.
constexpr std::uint32_t kBackfillWait = 120;
/// How long others may pass a job that could not start when it was last released.
constexpr Seconds kExcuse{60};
/// The numbers in reasons are refreshed at about this many jobs a second.
constexpr std::size_t kRefreshRate = 1000;
constexpr int kPrestageJobs = 64;

bool is_eligible(const job_record_t* job) {
  return job->priority != 0 && !IS_JOB_COMPLETING(job) && !IS_JOB_REVOKED(job) &&
         job->state_reason != WAIT_DEPENDENCY && job->state_reason != WAIT_TIME &&
         job->state_reason != WAIT_ARRAY_TASK_LIMIT;
}

/// Calls `action` on each pending component of a heterogeneous job, or on any other job itself.
template <typename Action>
void for_whole(job_record_t* job, Action action) {
  if (job->het_job_list == nullptr) return action(job);
  for (job_record_t* component : jobs_in(job->het_job_list)) {
    if (is_pending(component) && component->priority != 0) action(component);
  }
}

/// Undoes all that the gate did to a job. Returns whether there was anything.
bool let_go(job_record_t* job) {
  const bool ours =
      is_parked(job) && (job->state_desc == nullptr || view(job->state_desc).starts_with("iogate"));
  if (ours) unpark(job);
  return set_boost(job, 0) || ours;
}

}  // namespace

Keeper::Rules Keeper::rules() {
  apply_overrides();
  const Time now = steady_now();
  Rules current{{}, inputs_.overrides.released_at};
  for (ResourceId id = 0; id < site().config.resources.size(); ++id) {
    Limits& limits = current.limits.emplace_back(gate_.resource(id).limits(now));
    // These two only show in reasons.
    limits.load.reset();
    limits.threshold = 0;
  }
  return current;
}

bool Keeper::has_news() { return rules() != swept_under_; }

Keeper::SweepResult Keeper::sweep() {
  SweepResult result;
  const Time now = steady_now();
  const WallTime wall = wall_now();
  ++sweeps_;
  swept_under_ = rules();
  reap();
  if (is_crowded()) result.next = now + 2 * kRecheck;

  std::vector<Candidate> candidates = gather(result);
  std::erase_if(pending_, [this](const auto& entry) { return entry.second.sweep != sweeps_; });
  if (!others_wait_) turns_.forgive();
  const auto in_order = [](const Candidate& a, const Candidate& b) {
    return a.rank != b.rank ? a.rank > b.rank : a.number < b.number;
  };
  if (!std::is_sorted(candidates.begin(), candidates.end(), in_order)) {
    std::sort(candidates.begin(), candidates.end(), in_order);
  }
  const auto crowded =
      !is_crowded()
          ? candidates.end()
          : std::stable_partition(candidates.begin(), candidates.end(), [&](const Candidate& c) {
              return !nodes_->is_crowded_out(c.job, c.entry->demand, now) ||
                     !is_ours_to_park(c.job);
            });

  std::vector<Waiting> queue;
  queue.reserve(crowded - candidates.begin());
  for (auto it = candidates.begin(); it != crowded; ++it) {
    const time_t eligible = it->job->details->begin_time;
    queue.push_back({it->job->job_id, &it->entry->demand,
                     eligible != 0 ? steady_from(eligible, now, wall) : now,
                     startable_tasks(it->job),
                     static_cast<std::uint32_t>(std::hash<const void*>{}(it->job->part_ptr)),
                     standing_of(*it, now)});
  }
  result.next = std::min(result.next, gate_.plan(queue, now));

  boosts_.clear();
  prestage_jobs_.clear();
  std::vector<int> prestaged(site().config.resources.size());
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const Waiting& planned = queue[i];
    if (planned.standing == Standing::kStalled) {
      candidates[i].entry->excused_until =
          uptime(now + std::min(kExcuse, site().config.settings.max_wait));
    }
    if (planned.verdict.admitted()) {
      release(candidates[i], planned, now, result);
    } else {
      hold(candidates[i], planned.verdict, now, result);
      note_for_prestage(candidates[i], prestaged);
    }
  }
  for (auto it = crowded; it != candidates.end(); ++it) {
    const Demand& demand = it->entry->demand;
    const Verdict verdict{.cause = Cause::kNodeSlots,
                          .resource = demand.storage,
                          .need = NodeSlots::slots_of(it->job, demand)};
    gate_.count_held(demand, verdict, startable_tasks(it->job));
    hold(*it, verdict, now, result);
  }
  return result;
}

/// No hook reports every way in which a job can end, so the charges are checked against the jobs.
void Keeper::reap() {
  std::vector<JobId> ended;
  for (const auto& [id, storage] : running_) {
    const job_record_t* job = find_job_record(id);
    if (job == nullptr || !holds_slots(job)) ended.push_back(id);
  }
  for (const JobId id : ended) finish(id, find_job_record(id));
}

bool Keeper::is_ours_to_park(const job_record_t* job) const {
  return is_parked(job) || job->state_reason == WAIT_NO_REASON || waits_for_nodes(job) ||
         (roles_.burst_buffer && job->state_reason == WAIT_BURST_BUFFER_RESOURCE);
}

/// Lists the jobs that the gate may hold, and lets go of all the others.
std::vector<Keeper::Candidate> Keeper::gather(SweepResult& result) {
  std::vector<Candidate> candidates;
  candidates.reserve(pending_.size());
  others_wait_ = false;
  for (job_record_t* job : jobs_in(job_list)) {
    if (!is_pending(job)) continue;
    // Slurm checks a deadline only for the jobs in its scheduling queue.
    if (is_parked(job) && job->deadline != 0 && job->deadline != NO_VAL &&
        !deadline_ok(job, const_cast<char*>("iogate"))) {
      continue;
    }
    if (const job_record_t* leader = leader_of(job); leader != job) {
      if (!is_pending(leader)) result.changed = let_go(job) || result.changed;
      continue;
    }
    Entry* entry = is_active() ? entry_for(job) : nullptr;
    if (entry != nullptr) entry->sweep = sweeps_;
    bool gated = entry != nullptr && entry->demand.can_be_held() && is_eligible(job) &&
                 !is_released_by_admin(job);
    // A parked job is not looked at again, so Slurm must first have found it free of dependencies
    // and set the time from which it accrues age.
    if (gated && !is_parked(job) && is_ours_to_park(job)) {
      for_whole(job, [&](job_record_t* part) {
        gated = (is_parked(part) || job_independent(part)) && gated;
      });
    }
    if (!gated || !enforces()) {
      for_whole(job, [&](job_record_t* part) { result.changed = let_go(part) || result.changed; });
    }
    const int boost = boost_of(job);
    if (waits_for_nodes(job) && (entry == nullptr || !entry->demand.io_bound()))
      others_wait_ = true;
    if (!gated) {
      if (entry != nullptr) entry->quota = 0;
      continue;
    }
    const std::uint64_t tier = job->part_ptr != nullptr ? job->part_ptr->priority_tier : 0;
    const std::uint64_t first = job->array_job_id != 0 ? job->array_job_id : job->job_id;
    // Slurm raises a priority under 1 to 1, so the same is done to the one without the boost.
    const std::uint32_t priority =
        job->priority - std::min<std::uint32_t>(job->priority - 1, boost);
    candidates.push_back({job, entry, tier << 32 | priority, first << 32 | job->array_task_id});
  }
  return candidates;
}

Standing Keeper::standing_of(const Candidate& candidate, Time now) const {
  const job_record_t* job = candidate.job;
  const Entry& entry = *candidate.entry;
  if (!is_ours_to_park(job)) return Standing::kPassive;
  if (entry.quota == 0 || is_parked(job)) {
    return uptime(now) < entry.excused_until ? Standing::kExcused : Standing::kReady;
  }
  const std::uint32_t released_for = uptime(now) - entry.changed_at;
  bool tried = waits_for_nodes(job) || released_for > kPassWait;
  if (job->het_job_id != 0) {
    const time_t since_backfill = time(nullptr) - slurmctld_diag_stats.bf_when_last_cycle;
    tried = since_backfill + 2 < released_for || released_for > kBackfillWait;
  }
  return tried ? Standing::kStalled : Standing::kReady;
}

void Keeper::hold(const Candidate& candidate, const Verdict& verdict, Time now,
                  SweepResult& result) {
  job_record_t* job = candidate.job;
  Entry& entry = *candidate.entry;
  entry.quota = 0;
  if (!enforces()) return;
  result.changed = set_boost(job, 0) || result.changed;
  if (!is_ours_to_park(job)) return;
  const bool shown = is_parked(job) && job->state_desc != nullptr && job->het_job_list == nullptr &&
                     entry.verdict.cause == verdict.cause &&
                     entry.verdict.resource == verdict.resource &&
                     entry.verdict.fallback == verdict.fallback;
  const bool recent = uptime(now) - entry.changed_at < pending_.size() / kRefreshRate;
  if (shown && (recent || entry.verdict == verdict)) return;
  const std::string reason = reason_for(job, verdict);
  for_whole(job, [&](job_record_t* part) {
    if (!is_ours_to_park(part)) return;
    if (!is_parked(part)) {
      result.changed = true;
      debug2("%s: JobId=%u held", reason.c_str(), part->job_id);
    }
    park(part, reason);
  });
  entry.verdict = verdict;
  entry.changed_at = uptime(now);
}

void Keeper::release(const Candidate& candidate, const Waiting& planned, Time now,
                     SweepResult& result) {
  job_record_t* job = candidate.job;
  Entry& entry = *candidate.entry;
  bool parked = false;
  for_whole(job, [&](const job_record_t* part) { parked = parked || is_parked(part); });
  const bool is_new = entry.quota == 0 || parked;
  entry.verdict = planned.verdict;
  entry.quota = planned.quota;
  if (is_new) entry.changed_at = uptime(now);
  if (!enforces()) return;
  if (parked || (is_new && planned.standing != Standing::kPassive)) {
    // Clearing the reason also shows, later, whether Slurm has tried the job since.
    for_whole(job, [this](job_record_t* part) {
      if (is_ours_to_park(part)) unpark(part);
    });
    result.changed = true;
  }
  const bool may_boost = turns_.allowed() && job->het_job_id == 0 && boost_is_possible();
  result.changed = set_boost(job, may_boost ? planned.boost : 0) || result.changed;
  if (const int boost = boost_of(job); boost > 0) boosts_.push_back({job->job_id, boost});
  if (planned.standing == Standing::kReady || planned.standing == Standing::kExcused) {
    result.next = std::min(result.next, now + (is_new ? kRecheck : 5 * kRecheck));
  }
}

void Keeper::note_for_prestage(const Candidate& candidate, std::vector<int>& counts) {
  const Demand& demand = candidate.entry->demand;
  if (demand.files.empty() || !enforces()) return;
  const ResourceId storage = demand.files.front().storage_given(demand.storage);
  if (site().config.resources[storage].prestage_command.empty()) return;
  if (counts[storage]++ < kPrestageJobs) prestage_jobs_.push_back(candidate.job->job_id);
}

}  // namespace iogate::ctld
