#include "gate/plan/first_in_line.hpp"

namespace iogate {
namespace {

/// Jobs of one pool may want different nodes, so one busy answer does not settle it. On a full
/// cluster every answer is the same, and each costs a node selection.
constexpr int kBusyProbesPerPool = 4;
/// The thousandth blocked job is asked about once a second, and later ones still less often.
constexpr Seconds kPausePerBlockedJob{0.001};

}  // namespace

FirstInLine::FirstInLine(const Gate& gate, ObstacleProbe probe, Time now, Plan& plan)
    : gate_(gate),
      probe_(std::move(probe)),
      now_(now),
      plan_(plan),
      has_node_waiter_(plan.rooms.size()) {}

bool FirstInLine::lacks_slots(Waiting& job, ResourceId resource, bool overdue) {
  // Only backfill can start a job that is behind others, and there is no telling whether it would.
  // An overdue job is given the benefit of the doubt, until it has been released in vain.
  if (job.is_behind && (!overdue || now_ < job.notes.excused_until)) return false;
  Pool& pool = pool_of(job);
  const NodeWait* earlier = earlier_wait(job);
  if (pool.probes_left <= 0 && earlier == nullptr) return false;
  const Obstacle obstacle = ask(job);
  if (obstacle == Obstacle::kOther) return false;
  const bool nodes_are_free = obstacle == Obstacle::kNone;
  if (!nodes_are_free) --pool.probes_left;
  if (job.is_behind) return nodes_are_free;

  NodeWait wait = earlier != nullptr ? *earlier : NodeWait{};
  wait.lacks_slots(nodes_are_free, now_);
  record(job, wait);
  return wait.awaits_only_slots() || keeps_slots_without_nodes(wait, resource);
}

bool FirstInLine::lacks_nodes(Waiting& job, ResourceId storage) {
  if (job.is_behind) {
    job.notes.excused_until = now_ + overdue_interval(gate_.judge(now_).config);
    return false;
  }
  if (ask(job) == Obstacle::kOther) return false;
  const NodeWait* earlier = earlier_wait(job);
  NodeWait wait = earlier != nullptr ? *earlier : NodeWait{};
  wait.lacks_nodes(now_);
  record(job, wait);
  return job.demand->io_bound() && storage != kNoResource &&
         keeps_slots_without_nodes(wait, storage);
}

void FirstInLine::is_interrupted(Waiting& job) {
  const NodeWait* earlier = earlier_wait(job);
  if (earlier == nullptr || job.is_behind) return;
  NodeWait wait = *earlier;
  wait.is_interrupted(now_);
  if (!wait.keeps_nodes() || ask(job) != Obstacle::kOther) record(job, wait);
}

void FirstInLine::is_untried(const Waiting& job) {
  const NodeWait* earlier = earlier_wait(job);
  if (earlier != nullptr && !job.is_behind) record(job, *earlier);
}

bool FirstInLine::could_start(Waiting& job) {
  Pool& pool = pool_of(job);
  const Obstacle obstacle = pool.probes_left > 0 ? ask(job) : Obstacle::kBusyNodes;
  if (obstacle == Obstacle::kBusyNodes) --pool.probes_left;
  return obstacle == Obstacle::kNone;
}

int FirstInLine::limit_boost(const Waiting& job, int boost) const {
  const auto pool = pools_.find(job.pool);
  return pool == pools_.end() ? boost : std::min(boost, pool->second.highest_boost);
}

FirstInLine::Pool& FirstInLine::pool_of(const Waiting& job) {
  return pools_.try_emplace(job.pool, Pool{kBusyProbesPerPool}).first->second;
}

Obstacle FirstInLine::ask(Waiting& job) {
  plan_.needs_recheck = true;
  const bool known = now_ < job.notes.blocked_until;
  const Obstacle obstacle = known ? Obstacle::kOther : probe_(job.id);
  if (obstacle != Obstacle::kOther) return obstacle;
  if (!known) job.notes.blocked_until = now_ + blocked_jobs_ * kPausePerBlockedJob;
  ++blocked_jobs_;
  return obstacle;
}

const NodeWait* FirstInLine::earlier_wait(const Waiting& job) const {
  const auto& firsts = gate_.plan().firsts;
  const auto found = firsts.find(job.id);
  return found != firsts.end() ? &found->second.wait : nullptr;
}

void FirstInLine::record(const Waiting& job, const NodeWait& wait) {
  const Plan::First& first = plan_.firsts[job.id] = {wait, job.rank, job.pool, job.is_wide};
  if (!first.keeps_nodes()) return;
  Pool& pool = pool_of(job);
  pool = {0, std::min(pool.highest_boost, job.boost)};
}

/// Only one job on each resource does, or many that wait for nodes would keep it idle in turn.
bool FirstInLine::keeps_slots_without_nodes(const NodeWait& wait, ResourceId resource) {
  if (has_node_waiter_[resource]) return false;
  has_node_waiter_[resource] = true;
  return wait.keeps_slots(gate_.job_time(resource), now_);
}

}  // namespace iogate
