#include "policy/planner.hpp"

#include <cmath>
#include <numeric>

#include "util/hash.hpp"

namespace iogate {
namespace {

/// More stalled jobs than this in one lane would only lengthen the scheduler's pass.
constexpr int kMaxStalled = 200;
/// Bounds the work for one array. The next plan releases more.
constexpr std::uint32_t kMaxTasks = 1000;
constexpr double kSparePerStalled = 0.5;
/// The weight, in percent, of VOs for which Shares= leaves nothing.
constexpr double kLeastShare = 1;

bool for_room(Cause cause) {
  return cause == Cause::kBudget || cause == Cause::kPace || cause == Cause::kQueue;
}

std::uint64_t lane_id(const Waiting& job) {
  return std::uint64_t{job.lane} << 16 | job.demand->storage;
}

}  // namespace

Planner::Planner(const Judge& real, std::uint64_t seed)
    : real_(real),
      seed_(seed),
      draft_(real.ledger),
      lines_(real.resources.size()),
      contended_(real.resources.size()),
      judge_{real.config, real.resources, real.files, draft_,
             real.now,    &lines_,        &promised_, &retry_at_},
      shares_(real.resources.size()),
      boosted_(real.resources.size()),
      spare_(real.resources.size()) {}

void Planner::plan(std::span<Waiting> queue) {
  for (Waiting& job : queue) {
    job.verdict = job.rest = {};
    job.quota = 0;
    job.boost = 0;
  }
  divide_budgets(queue);
  serve_overdue(queue);
  std::vector<Waiting*> borrowers;
  for (Waiting& job : queue) {
    if (!job.verdict.admitted()) continue;
    if (serve(job, false, false)) borrowers.push_back(&job);
  }
  for (std::size_t id = 0; id < shares_.size(); ++id) {
    const std::vector<double>& kept = shares_[id].kept;
    draft_.accounts[id].used += std::accumulate(kept.begin(), kept.end(), 0.0);
  }
  for (Waiting* job : borrowers) serve(*job, false, true);
}

VoId Planner::share_of(ResourceId resource, VoId vo) const {
  const std::vector<double>& percent = real_.config.resources[resource].shares;
  return vo < percent.size() && percent[vo] > 0 ? vo : 0;
}

/// Divides each shared budget among the VOs that use it or want it.
void Planner::divide_budgets(std::span<const Waiting> queue) {
  const std::size_t vos = real_.config.vos.size();
  bool any = false;
  for (ResourceId id = 0; id < shares_.size(); ++id) {
    if (real_.config.resources[id].shares.empty()) continue;
    any = true;
    const std::vector<double> zeros(vos);
    shares_[id] = {zeros, zeros, zeros, std::vector<char>(vos)};
    for (VoId vo = 0; vo < vos; ++vo) {
      shares_[id].used[share_of(id, vo)] += draft_.accounts[id].used_by_vo[vo];
    }
  }
  if (!any) return;
  for (const Waiting& job : queue) {
    for (const Claim& claim : job.demand->claims) {
      std::vector<double>& active = shares_[claim.resource].entitled;
      if (active.empty() || !claim.io_bound || job.standing == Standing::kPassive) continue;
      active[share_of(claim.resource, job.demand->vo)] = 1;
    }
  }
  for (ResourceId id = 0; id < shares_.size(); ++id) {
    std::vector<double>& entitled = shares_[id].entitled;
    for (std::size_t vo = 0; vo < entitled.size(); ++vo) {
      if (entitled[vo] == 0 && fits(1 + shares_[id].used[vo], 1)) continue;
      entitled[vo] = std::max(real_.config.resources[id].shares[vo], kLeastShare);
    }
    const double total = std::accumulate(entitled.begin(), entitled.end(), 0.0);
    const double budget = real_.resources[id].limits(real_.now).budget;
    for (double& part : entitled) part = total > 0 ? budget * part / total : 0;
  }
}

/// Puts the longest-waiting overdue job of each resource at the head of the line.
void Planner::serve_overdue(std::span<Waiting> queue) {
  const Time due = real_.now - real_.config.settings.max_wait;
  std::vector<Waiting*> oldest(lines_.size());
  for (Waiting& job : queue) {
    if (job.since > due || job.standing == Standing::kPassive) continue;
    const std::vector<Claim>& claims = job.demand->claims;
    const auto first =
        std::find_if(claims.begin(), claims.end(), [](Claim c) { return c.io_bound; });
    if (first == claims.end() || real_.now < draft_.accounts[first->resource].next_trickle)
      continue;
    Waiting*& best = oldest[first->resource];
    if (job.standing != Standing::kStalled && best != nullptr &&
        std::pair(best->standing, best->since) <= std::pair(job.standing, job.since)) {
      continue;
    }
    const Verdict verdict = real_.choose(*job.demand, true, mix(seed_, job.id));
    if (job.standing != Standing::kStalled) {
      if (verdict.admitted() || for_room(verdict.cause)) best = &job;
    } else if (verdict.admitted() &&
               real_.resources[first->resource].limits(real_.now).load_blocks) {
      // It keeps its turn while it waits for nodes, but the turn is offered to the next job too.
      serve(job, true, true);
    }
  }
  for (Waiting* job : oldest) {
    if (job != nullptr) serve(*job, true, true);
  }
}

bool Planner::serve(Waiting& job, bool overdue, bool borrowing) {
  const std::uint32_t wanted = overdue ? 1 : std::min(job.tasks, kMaxTasks);
  while (job.quota < wanted) {
    // All the tasks that one plan releases go to the same replica.
    Verdict verdict = job.quota > 0 ? judge_.decide(*job.demand, job.verdict.resource, false)
                                    : judge_.choose(*job.demand, overdue, mix(seed_, job.id));
    if (!borrowing && (verdict.admitted() || for_room(verdict.cause))) {
      const Verdict share =
          check_share(*job.demand, verdict.admitted() ? verdict.resource : job.demand->storage);
      if (!share.admitted()) {
        (job.quota == 0 ? job.verdict : job.rest) = share;
        return true;
      }
    }
    if (verdict.admitted() && job.standing == Standing::kStalled &&
        ++stalled_[lane_id(job)] > kMaxStalled) {
      const ResourceId id =
          job.demand->claims.empty() ? verdict.resource : job.demand->claims.front().resource;
      job.verdict = {.cause = Cause::kQueue,
                     .resource = id,
                     .have = static_cast<float>(draft_.accounts[id].used),
                     .limit = static_cast<float>(real_.resources[id].limits(real_.now).budget)};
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

Verdict Planner::check_share(const Demand& demand, ResourceId storage) {
  for (const Claim& claim : demand.claims) {
    Shares& shares = shares_[claim.resource];
    if (shares.used.empty() || !claim.io_bound || !claim.applies(storage)) continue;
    const VoId vo = share_of(claim.resource, demand.vo);
    // A VO that runs nothing may start one job, however small its share.
    const bool idle = fits(1 + shares.used[vo], 1);
    if (shares.exhausted[vo] == 0 &&
        (idle || fits(shares.used[vo] + claim.slots, shares.entitled[vo]))) {
      continue;
    }
    shares.exhausted[vo] = 1;
    contended_[claim.resource] = 1;
    return {.cause = Cause::kShare,
            .resource = claim.resource,
            .have = static_cast<float>(shares.used[vo]),
            .need = claim.slots,
            .limit = static_cast<float>(shares.entitled[vo])};
  }
  return {};
}

void Planner::release(Waiting& job, const Verdict& verdict) {
  const ResourceId storage = verdict.resource;
  if (job.quota == 0) job.verdict = verdict;
  if (job.standing == Standing::kPassive) {
    job.quota = job.tasks;
    return;
  }
  if (job.boost == 0) job.boost = boost_for(job, storage);
  if (job.standing == Standing::kStalled) {
    keep_share(job, storage);
    const bool shared = storage != kNoResource && !shares_[storage].used.empty();
    job.quota = shared ? std::max(job.quota + 1, std::min(job.tasks, kMaxTasks)) : job.tasks;
    if (storage != kNoResource) spare_[storage] += kSparePerStalled;
    return;
  }
  ++job.quota;
  if (storage != kNoResource && spare_[storage] >= 1 && !verdict.overdue) {
    spare_[storage] -= 1;
  } else {
    promise(*job.demand, storage);
  }
}

void Planner::promise(const Demand& demand, ResourceId storage) {
  post(draft_, Posting::kStart, demand, storage, real_.resources, real_.config.settings, real_.now);
  for (const FileUse& file : demand.files) {
    ++promised_[FilePacer::id_of(file.key, file.storage_given(storage))];
  }
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound || !claim.applies(storage)) continue;
    contended_[claim.resource] = 1;
    std::vector<double>& used = shares_[claim.resource].used;
    if (!used.empty()) used[share_of(claim.resource, demand.vo)] += claim.slots;
  }
}

/// A VO's share is not lent while its jobs wait for nodes: the borrower would win them each time.
void Planner::keep_share(const Waiting& job, ResourceId storage) {
  for (const Claim& claim : job.demand->claims) {
    Shares& shares = shares_[claim.resource];
    if (shares.used.empty() || !claim.io_bound || !claim.applies(storage)) continue;
    const VoId vo = share_of(claim.resource, job.demand->vo);
    const double room = std::max(0.0, shares.entitled[vo] - shares.used[vo]);
    const double kept = std::min(room, static_cast<double>(claim.slots) * job.tasks);
    shares.kept[vo] += kept;
    shares.used[vo] += kept;
  }
}

void Planner::refuse(Waiting& job, const Verdict& verdict, bool overdue) {
  const bool share_says_more = job.verdict.cause == Cause::kShare && for_room(verdict.cause);
  if (job.quota == 0 && !share_says_more) job.verdict = verdict;
  job.rest = verdict;
  if (job.standing != Standing::kReady) return;
  const Demand& demand = *job.demand;
  if (for_room(verdict.cause)) {
    lines_[verdict.resource] = contended_[verdict.resource] = 1;
    for (const Claim& claim : demand.claims) {
      if (overdue && claim.io_bound && !claim.replica) lines_[claim.resource] = 1;
    }
  } else if (verdict.concerns_file() && demand.files.size() > 1 && !demand.has_replicas() &&
             real_.now - job.since > real_.config.settings.same_file_window) {
    // Its files are seldom all free at once, so it keeps a place in each.
    for (const FileUse& file : demand.files) {
      const std::uint64_t id = FilePacer::id_of(file.key, file.storage_given(demand.storage));
      if (real_.files.find(id) != nullptr) promised_.try_emplace(id, 1);
    }
  }
}

int Planner::boost_for(const Waiting& job, ResourceId storage) {
  for (const Claim& claim : job.demand->claims) {
    if (claim.resource != storage || !claim.io_bound) continue;
    const Limits& limits = real_.resources[storage].limits(real_.now);
    const double taken = real_.ledger.accounts[storage].used + boosted_[storage];
    if (limits.state != LoadState::kUnderused || !fits(taken + claim.slots, limits.budget)) break;
    boosted_[storage] += static_cast<double>(claim.slots) * job.tasks;
    const double weight = job.demand->weight;
    return static_cast<int>(std::lround(real_.config.settings.boost * weight));
  }
  return 0;
}

}  // namespace iogate
