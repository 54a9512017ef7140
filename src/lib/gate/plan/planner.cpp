#include "gate/plan/planner.hpp"

#include <cmath>

namespace iogate {
namespace {

using Kind = Cause::Kind;

/// More released jobs than this that wait for one pool would only lengthen the scheduler's pass.
constexpr int kMaxNodeWaiters = 200;
/// Bounds the work for one array. The next plan releases more.
constexpr std::uint32_t kMaxTasks = 1000;
constexpr double kUnchargedPerNodeWaiter = 0.5;

Plan empty_plan(std::size_t resources) {
  Plan plan;
  plan.rooms.resize(resources);
  plan.held.resize(resources);
  plan.levels.resize(resources);
  return plan;
}

/// The resource among whose overdue jobs this one takes its turn.
ResourceId main_resource(const Demand& demand) {
  for (const Claim& claim : demand.claims) {
    if (claim.io_bound) return claim.resource;
  }
  if (!demand.files.empty()) return demand.files.front().storage_given(demand.storage);
  if (demand.is_scout()) return demand.scouts;
  if (demand.has_opening()) return demand.opening.resource;
  return !demand.claims.empty() ? demand.claims.front().resource : demand.touches.at(0);
}

bool is_same_band(const Waiting& first, const Waiting& job) {
  return first.rank.tier() == job.rank.tier() && first.is_pinned == job.is_pinned;
}

double slots_on(const Demand& demand, ResourceId id) {
  for (const Claim& claim : demand.claims) {
    if (claim.resource == id && claim.io_bound) return claim.slots;
  }
  return 0;
}

}  // namespace

Planner::Planner(const Gate& gate, std::span<Waiting> queue, ObstacleProbe probe, Time now,
                 WallTime wall)
    : gate_(gate),
      queue_(queue),
      wall_(wall),
      plan_(empty_plan(gate.plan().rooms.size())),
      real_(gate.judge(now)),
      draft_(real_.ledger),
      rooms_(plan_.rooms.size()),
      judge_{real_.config, real_.resources, real_.files,      real_.scouts,   draft_,
             now,          &rooms_,         &promised_files_, &plan_.retry_at},
      shares_(judge_),
      first_in_line_(gate, std::move(probe), now, plan_),
      promises_(plan_.rooms.size()) {
  served_.reserve(queue.size());
}

bool Planner::step() {
  if (step_in_stage()) return true;
  next_ = 0;
  stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
  if (stage_ == Stage::kUrgent) order_urgent();
  return stage_ != Stage::kDone;
}

bool Planner::step_in_stage() {
  if (stage_ == Stage::kBands) return step_in_band();
  const std::size_t at = next_++;
  if (stage_ == Stage::kSurvey && at < queue_.size()) {
    survey(queue_[at]);
  } else if (stage_ == Stage::kDivide && at < rooms_.size()) {
    divide(static_cast<ResourceId>(at));
  } else if (stage_ == Stage::kUrgent && at < urgent_.size()) {
    serve_urgent(*urgent_[at]);
  } else if (stage_ == Stage::kCount && at < served_.size()) {
    count(*served_[at]);
  } else {
    return false;
  }
  return true;
}

void Planner::divide(ResourceId id) {
  plan_.levels[id] = shares_.divide(id);
  draft_.accounts[id].tenants.set_levels(plan_.levels[id]);
}

void Planner::order_urgent() {
  const auto first_overdue = std::find_if_not(urgent_.begin(), urgent_.end(),
                                              [](Waiting* job) { return job->is_reserved; });
  const auto older = [](Waiting* a, Waiting* b) { return a->since < b->since; };
  if (!std::is_sorted(first_overdue, urgent_.end(), older))
    std::stable_sort(first_overdue, urgent_.end(), older);
}

bool Planner::step_in_band() {
  const auto take = [this](Waiting& job, bool is_open) {
    const Standing standing = job.is_pinned ? Standing::kBorrower : standing_;
    if (is_open && serve(job, Turn::kInOrder, standing)) return deferred_.push_back(&job);
    served_.push_back(&job);
  };
  if (next_ < queue_.size() && is_same_band(queue_[band_], queue_[next_])) {
    Waiting& job = queue_[next_++];
    take(job, job.verdict.admitted());
  } else if (!current_.empty()) {
    take(*current_.front(), true);
    current_.pop_front();
  } else if (!deferred_.empty()) {
    std::swap(current_, deferred_);
    standing_ = static_cast<Standing>(static_cast<int>(standing_) + 1);
    if (standing_ == Standing::kBorrower) begin_borrowing();
  } else {
    if (next_ == queue_.size()) begin_borrowing();
    band_ = next_;
    standing_ = Standing::kLight;
    return next_ < queue_.size();
  }
  return true;
}

void Planner::begin_borrowing() {
  for (ResourceId id = 0; id < rooms_.size(); ++id) {
    draft_.accounts[id].used += shares_.take_kept(id);
    Waiting* overdue = std::exchange(promises_[id].overdue_borrower, nullptr);
    if (overdue != nullptr && !promises_[id].has_overdue_job)
      serve(*overdue, Turn::kOverdue, Standing::kBorrower);
  }
}

bool Planner::is_overdue(const Waiting& job) const {
  if (job.since + real_.config.settings.max_wait > real_.now) return false;
  const ResourceId id = main_resource(*job.demand);
  // A job that is held only for its files gains nothing from a turn, except in a deadlock.
  return job.demand->io_bound() ? real_.now >= draft_.accounts[id].next_overdue
                                : real_.is_deadlocked(id);
}

void Planner::survey(Waiting& job) {
  if (job.seen == Obstacle::kOther || !job.verdict.admitted()) return;
  shares_.note_wanted(*job.demand, job.tasks);
  if (job.is_reserved || is_overdue(job)) urgent_.push_back(&job);
}

/// Serves the jobs with a reservation, and then the longest-waiting overdue job of each resource.
void Planner::serve_urgent(Waiting& job) {
  const ResourceId id = main_resource(*job.demand);
  Promises& promises = promises_[id];
  if (is_overdue(job) && !promises.has_overdue_job) {
    const Verdict alone = real_.choose({*job.demand, true}, mix(gate_.dice(), job.id));
    const bool lacks_room = alone.waits_for(Kind::kRoom);
    const Verdict share =
        lacks_room && !job.is_reserved && !job.is_pinned
            ? shares_.check(*job.demand, job.demand->storage, Standing::kWithinShare)
            : Verdict{};
    if (job.seen == Obstacle::kBusyNodes) {
      // It keeps its turn while it waits for nodes, but the turn is offered to the next job too.
      const bool needs_turn = real_.limits(id).load_blocks() || real_.is_deadlocked(id);
      if (alone.admitted() && needs_turn) serve(job, Turn::kOverdue, Standing::kBorrower);
    } else if (!share.admitted()) {
      if (promises.overdue_borrower != nullptr) return;
      promises.overdue_borrower = &job;
      job.verdict = job.rest = share;
    } else if (alone.admitted() || lacks_room) {
      serve(job, Turn::kOverdue, Standing::kBorrower);
      promises.has_overdue_job = job.verdict.admitted() || rooms_[job.verdict.resource].is_kept;
    }
  }
  if (job.is_reserved && job.verdict.admitted()) serve(job, Turn::kInOrder, Standing::kBorrower);
}

bool Planner::serve(Waiting& job, Turn turn, Standing standing) {
  const bool overdue = turn == Turn::kOverdue;
  const std::uint32_t wanted = overdue ? 1 : std::min(job.tasks, kMaxTasks);
  while (job.quota < wanted) {
    if (standing != Standing::kBorrower && shares_.any()) {
      const Verdict choice = job.demand->has_replicas() ? decide(job, overdue) : Verdict{};
      const bool has_choice = choice.admitted() && choice.resource != kNoResource;
      const Verdict share =
          shares_.check(*job.demand, has_choice ? choice.resource : job.demand->storage, standing);
      if (!share.admitted()) {
        plan_.rooms[share.resource].is_kept = true;
        if (job.quota == 0) job.verdict = share;
        job.rest = share;
        return true;
      }
    }
    // A refusal for an earlier standing no longer applies.
    if (standing != Standing::kBorrower && job.quota == 0) job.verdict = {};
    job.rest = {};
    const Verdict verdict = decide(job, overdue);
    if (verdict.admitted() && job.seen == Obstacle::kBusyNodes &&
        ++node_waiters_[std::uint64_t{job.pool} << 16 | job.demand->storage] > kMaxNodeWaiters) {
      if (job.quota == 0) job.verdict = judge_.behind_earlier_jobs(main_resource(*job.demand));
      return false;
    }
    if (!verdict.admitted()) {
      refuse(job, verdict, overdue);
      return false;
    }
    release(job, verdict);
  }
  return false;
}

Verdict Planner::decide(const Waiting& job, bool overdue) const {
  const Request request{*job.demand, overdue, limit_end(real_.now, job.time_limit), 0,
                        limit_end(wall_, job.time_limit)};
  // All the tasks that one plan releases go to the same replica.
  return job.quota > 0 ? judge_.decide(request, job.verdict.resource)
                       : judge_.choose(request, mix(gate_.dice(), job.id));
}

void Planner::release(Waiting& job, const Verdict& verdict) {
  const ResourceId storage = verdict.resource;
  const bool is_first_task = job.quota == 0;
  bool passes_the_first = false;
  for (const Claim& claim : job.demand->claims) {
    KeptRoom& room = rooms_[claim.resource];
    if (!claim.binds(storage) || !room.is_kept) continue;
    if (room.is_back_in_time(limit_end(real_.now, job.time_limit))) continue;
    room.spare -= claim.slots;
    passes_the_first = true;
  }
  if (is_first_task) {
    job.verdict = verdict;
    if (storage != kNoResource) job.verdict.kept = static_cast<float>(promises_[storage].kept);
    if (job.seen != Obstacle::kOther) job.boost = boost_for(job, storage);
  }
  if (job.seen == Obstacle::kNone) {
    if (is_first_task) first_in_line_.is_untried(job);
    ++job.quota;
    if (storage != kNoResource && promises_[storage].uncharged >= 1 && !verdict.overdue) {
      promises_[storage].uncharged -= 1;
    } else {
      promise(job, storage);
    }
    return;
  }
  // The scheduler is not about to start it, so it is not charged, and any of its tasks may go.
  if (job.seen == Obstacle::kBusyNodes) release_without_nodes(job, storage);
  const bool capped = job.seen == Obstacle::kBusyNodes && shares_.keeps(storage);
  const std::uint32_t all = capped ? std::min(job.tasks, kMaxTasks) : job.tasks;
  job.quota = passes_the_first ? job.quota + 1 : all;
}

void Planner::release_without_nodes(Waiting& job, ResourceId storage) {
  shares_.keep(*job.demand, storage, job.tasks);
  if (storage != kNoResource) promises_[storage].uncharged += kUnchargedPerNodeWaiter;
  if (job.quota > 0 || !first_in_line_.lacks_nodes(job, storage)) return;
  const double slots = slots_on(*job.demand, storage);
  promises_[storage].kept += slots;
  draft_.accounts[storage].used += slots;
  ++draft_.accounts[storage].io_running;
  plan_.rooms[storage].is_kept = true;
}

void Planner::promise(const Waiting& job, ResourceId storage) {
  const Demand& demand = *job.demand;
  post(draft_, Posting::kStart, demand, storage, real_.resources, real_.config, real_.now);
  for (const FileUse& file : demand.files) {
    ++promised_files_[FilePacer::id_of(file.key, file.storage_given(storage))];
  }
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    plan_.rooms[claim.resource].is_kept = true;
    draft_.accounts[claim.resource].unseen += demand.streams(claim);
    promises_[claim.resource].holdings.push_back(
        {claim.slots, limit_end(real_.now, job.time_limit)});
  }
}

void Planner::refuse(Waiting& job, const Verdict& verdict, bool overdue) {
  const bool for_room = verdict.waits_for(Kind::kRoom);
  if (job.quota == 0 && !(for_room && job.verdict.waits_for(Kind::kShare))) job.verdict = verdict;
  job.rest = verdict;
  if (job.seen == Obstacle::kOther || verdict.cause->kind <= Kind::kLimit) return;
  if (for_room && !rooms_[verdict.resource].is_kept) {
    // An array whose first tasks are released needs no probe: the scheduler is about to try them.
    const bool is_first = job.quota > 0
                              ? job.seen == Obstacle::kNone
                              : first_in_line_.lacks_slots(job, verdict.resource, overdue);
    if (is_first) keep_room_for(job, verdict.resource, overdue);
    return;
  }
  if (job.quota == 0) first_in_line_.is_interrupted(job);
  if (verdict.waits_for(Kind::kFile) && job.seen == Obstacle::kNone) keep_file_places(job);
}

void Planner::keep_room_for(const Waiting& job, ResourceId id, bool overdue) {
  plan_.rooms[id].is_kept = rooms_[id].is_kept = true;
  if (overdue) {
    for (const Claim& claim : job.demand->claims) {
      if (claim.io_bound && !claim.replica) rooms_[claim.resource].is_kept = true;
    }
  }
  // Nobody passes a job that has waited too long, or a deadlock would never show.
  const double free = real_.limits(id).budget - draft_.accounts[id].used;
  if (free <= 0 || job.since + real_.config.settings.max_wait <= real_.now) return;
  std::vector<Holding> holdings = gate_.holdings(id);
  holdings.insert(holdings.end(), promises_[id].holdings.begin(), promises_[id].holdings.end());
  rooms_[id] = keep_room(std::move(holdings), slots_on(*job.demand, id) - free);
}

/// A job's files are seldom all free at once, so after one window it keeps a place in each.
void Planner::keep_file_places(Waiting& job) {
  const Demand& demand = *job.demand;
  if (demand.files.size() == 1 || demand.has_replicas() ||
      real_.now - job.since <= real_.config.settings.same_file_window) {
    return;
  }
  std::vector<std::uint64_t> places;
  for (const FileUse& file : demand.files) {
    const std::uint64_t id = FilePacer::id_of(file.key, file.storage_given(demand.storage));
    if (real_.files.find(id) != nullptr && !promised_files_.contains(id)) places.push_back(id);
  }
  if (places.empty() || !first_in_line_.could_start(job)) return;
  for (const std::uint64_t id : places) promised_files_[id] = 1;
}

int Planner::boost_for(const Waiting& job, ResourceId storage) {
  const double slots = slots_on(*job.demand, storage);
  if (slots == 0 || job.demand->is_known_cpu_bound) return 0;
  const Limits& limits = real_.limits(storage);
  double& boosted = promises_[storage].boosted;
  const double taken = real_.ledger.accounts[storage].used + boosted;
  if (limits.state != LoadState::kUnderused || !fits(taken + slots, limits.budget)) return 0;
  boosted += slots * job.tasks;
  // A tiny IOStreams has the weight 1, and must not buy the whole boost.
  const double weight = job.demand->io_streams > 0 ? std::min(slots, 1.0) : job.demand->weight;
  return first_in_line_.limit_boost(
      job, static_cast<int>(std::lround(real_.config.settings.boost * weight)));
}

void Planner::count(Waiting& job) {
  const Verdict& verdict = job.verdict.admitted() ? job.rest : job.verdict;
  if (job.seen == Obstacle::kOther || verdict.admitted()) return;
  const std::uint32_t waiting = job.tasks - job.quota + job.later_tasks;
  const double slots = slots_on(*job.demand, verdict.resource);
  const Place place =
      promises_[verdict.resource].line.add(gate_, job, verdict, slots, waiting, real_.now, wall_);
  if (!job.verdict.admitted()) job.place = place;
  const auto tasks = static_cast<int>(waiting);
  HeldJobs& held = plan_.held[verdict.resource];
  const auto same = std::find_if(held.by_cause.begin(), held.by_cause.end(),
                                 [&](const auto& entry) { return entry.first == verdict.cause; });
  (same != held.by_cause.end() ? *same : held.by_cause.emplace_back(verdict.cause, 0)).second +=
      tasks;
  held.by_vo.resize(real_.config.vos.size());
  held.by_vo[job.demand->vo] += tasks;

  const Time overdue_at = std::max(job.since + real_.config.settings.max_wait,
                                   real_.ledger.accounts[verdict.resource].next_overdue);
  for (const Time at : {overdue_at, std::max(overdue_at, real_.deadlocked_at(verdict.resource))}) {
    if (at > real_.now) plan_.retry_at = std::min(plan_.retry_at, at);
  }
}

}  // namespace iogate
