// The reasons to hold one job. To add one, write its Cause and its check here, and call the check
// from Judge::decide().

#include "gate/policy/judge.hpp"

#include <cmath>

#include "common/util/hash.hpp"

namespace iogate {
namespace {

using Kind = Cause::Kind;

void retry(const Judge& judge, Time at) {
  if (judge.retry_at != nullptr) *judge.retry_at = std::min(*judge.retry_at, at);
}

constexpr Cause kClosed{"closed", Kind::kAdmin, "closed by an admin"};
constexpr Cause kClosedUntil{"closed", Kind::kAdmin, "closed by an admin until {time}"};
constexpr Cause kClosing{"closing", Kind::kAdmin,
                         "closes at {time}, before the job's time limit would end"};
constexpr Cause kLoad{"load", Kind::kLoad, "load {have:.2f} >= {limit:.2f}", "load too high"};

Verdict check_closure(const Judge& judge, const Request& job, ResourceId id) {
  const Override& orders = judge.limits(id).orders;
  if (orders.is_closed)
    return orders.reopens_at ? hold_at(kClosedUntil, id, *orders.reopens_at) : hold(kClosed, id);
  if (orders.closes_at && job.ends > *orders.closes_at)
    return hold_at(kClosing, id, *orders.closes_at);
  // Its look-ups go down with an SE.
  const std::optional<ResourceId> storage = judge.config.resources[id].metadata_of;
  return storage ? check_closure(judge, job, *storage) : Verdict{};
}

/// For every resource that the job is known to use at all.
Verdict check_closures(const Judge& judge, const Request& job, ResourceId storage) {
  const Demand& demand = job.demand;
  Verdict verdict;
  const auto check = [&](ResourceId id) {
    if (verdict.admitted()) verdict = check_closure(judge, job, id);
  };
  for (const Claim& claim : demand.claims) {
    if (claim.applies(storage)) check(claim.resource);
  }
  for (const FileUse& file : demand.files) check(file.storage_given(storage));
  for (const ResourceId id : demand.touches) check(id);
  if (demand.has_opening()) check(demand.opening.resource);
  return verdict;
}

constexpr Cause kPartyLimit{"limit", Kind::kLimit, "{order}"};

Verdict check_party_limits(const Judge& judge, const Demand& demand, ResourceId id, double slots) {
  for (const PartyLimit& limit : judge.limits(id).orders.limits) {
    if (!limit.covers(demand.user, demand.account)) continue;
    // The scouts' first reports give their kind a cost, but one that is far too low.
    const double used = judge.ledger.accounts[id].tenants.slots_under(limit) +
                        judge.scouts.unmeasured_of(demand.user);
    if (!limit.allows(used, slots)) return hold(kPartyLimit, id, used, slots, limit.slots);
  }
  return {};
}

/// The slots in use that do not count against the job: others' excess, while its user is within
/// an equal share. So all such users together pass the budget by no more than that excess.
double spared_slots(const Judge& judge, const Demand& demand, ResourceId id, double slots) {
  const ResourceConfig& resource = judge.config.resources[id];
  if (!resource.user_shares) return 0;
  return judge.ledger.accounts[id].tenants.excess_of_others(party_of(resource, demand), slots);
}

/// The same for the load and the streams. A second flood must not double an overload, so this is
/// only for a light user.
double spared_load(const Judge& judge, const Demand& demand, ResourceId id, double slots) {
  const double spared = judge.limits(id).is_own_load ? spared_slots(judge, demand, id, slots) : 0;
  if (spared == 0) return 0;
  const Party party = party_of(judge.config.resources[id], demand);
  return judge.ledger.accounts[id].tenants.is_light(party) ? spared : 0;
}

Verdict check_load(const Judge& judge, const Request& job, const Claim& claim) {
  const ResourceId id = claim.resource;
  const Limits& limits = judge.limits(id);
  const Account& account = judge.ledger.accounts[id];
  if (job.overdue && judge.now >= account.next_overdue) return {};
  const double load = limits.load.value_or(0);
  if (limits.load_blocks()) {
    const double spared = spared_load(judge, job.demand, id, claim.slots);
    if (spared > 0 && fits(account.used - spared + claim.slots, account.tenants.levels().all))
      return {};
    return hold(kLoad, id, load, 0, limits.blocked_from.value_or(0));
  }
  // Controller=auto tolerates a load over High only from the jobs that it has let in itself.
  const double high = judge.resources[id].high();
  const bool is_others = account.io_running == 0 && account.unseen == 0 &&
                         limits.state == LoadState::kNormal && limits.occupancy && !limits.is_felt;
  return is_others && load >= high ? hold(kLoad, id, load, 0, high) : Verdict{};
}

Verdict check_file(const Judge& judge, const Request& job, FileKey key, ResourceId storage) {
  FilePacer::Newcomer reader{.file = FilePacer::id_of(key, storage),
                             .storage = storage,
                             .ends_deadlock = job.overdue && judge.is_deadlocked(storage)};
  if (judge.promised != nullptr) {
    const auto found = judge.promised->find(reader.file);
    if (found != judge.promised->end()) reader.promised = found->second;
  }
  Time never = Time::max();
  return judge.files.check(reader, judge.limits(storage), judge.now,
                           judge.retry_at != nullptr ? *judge.retry_at : never);
}

constexpr Cause kBurst{"burst", Kind::kOther, "user's burst: {limit:.0f} starts per {window:g} s"};

Verdict check_burst(const Judge& judge, const Demand& demand, ResourceId storage) {
  if (!in_burst(demand, storage)) return {};
  const double limit = judge.limits(storage).user_burst;
  const auto found = judge.ledger.bursts.find(burst_id(demand.user, storage));
  if (limit == 0 || found == judge.ledger.bursts.end()) return {};
  const double rate = limit / judge.config.settings.same_file_window.count();
  const double wanted = found->second.spent_at(judge.now, rate) + 1;
  if (fits(wanted, limit)) return {};
  retry(judge, judge.now + Seconds((wanted - limit) / rate));
  return hold(kBurst, storage, 0, 1, limit);
}

constexpr double kStreamRounding = 0.5;
/// Jobs that only compute afterwards are never stopped, so they keep this part of a full budget.
constexpr double kLeastForOpenings = 0.25;

Verdict check_opening(const Judge& judge, const Demand& demand) {
  const Opening& opening = demand.opening;
  const Limits& limits = judge.limits(opening.resource);
  const Account& account = judge.ledger.accounts[opening.resource];
  const double spared = spared_load(judge, demand, opening.resource, opening.streams);
  const bool is_blocked = limits.load_blocks() && spared == 0;
  const double free = is_blocked ? 0 : limits.budget - account.used + spared;
  const double limit = std::max(free, kLeastForOpenings * limits.budget);
  if (account.opening == 0 || account.opening + opening.streams <= limit + kStreamRounding)
    return {};
  return hold(kOpenings, opening.resource, account.opening, opening.streams, limit);
}

constexpr Cause kBudget{"budget", Kind::kRoom, "slots {have:.5g} + {need:.5g} > {limit:.5g}",
                        "slots in use"};
constexpr Cause kPace{"pace", Kind::kRoom, "starts paced at {limit:.3g} slots/s", "starts paced"};

Verdict check_room(const Judge& judge, const Request& job, const Claim& claim, double kept) {
  const ResourceId id = claim.resource;
  const Limits& limits = judge.limits(id);
  const Account& account = judge.ledger.accounts[id];
  // CPU-bound jobs are never held, so "alone" cannot wait for them to end.
  const bool runs_alone = account.io_running == 0 && limits.budget > 0 &&
                          (job.overdue || !fits(claim.slots, limits.budget));
  const bool unbounded = runs_alone || (job.overdue && judge.is_deadlocked(id));
  const double needed = limits.is_batch ? std::min(claim.slots, 1.0F) : claim.slots;
  const double spared = spared_slots(judge, job.demand, id, claim.slots);
  const double used = account.used - spared;
  if (!unbounded && !fits(used + needed, limits.budget)) {
    return hold(kBudget, id, account.used, claim.slots, limits.budget);
  }
  const bool behind = (judge.rooms != nullptr && (*judge.rooms)[id].bars(claim.slots, job.until)) ||
                      (kept > 0 && !fits(used + kept + claim.slots, limits.budget));
  const double wanted = account.pace.spent_at(judge.now, limits.pace_rate) +
                        std::min<double>(claim.slots, limits.pace_burst);
  if (!fits(wanted, limits.pace_burst)) {
    if (!behind) retry(judge, judge.now + Seconds((wanted - limits.pace_burst) / limits.pace_rate));
    return hold(kPace, id, 0, claim.slots, limits.pace_rate);
  }
  if (behind) return judge.behind_earlier_jobs(id);
  // Only the job's first stream must fit, or a wide job would never start.
  if (!limits.occupancy || job.overdue || !judge.config.resources[id].counts_streams()) return {};
  const double room = limits.occupancy->room;
  const double lent = spared_load(judge, job.demand, id, claim.slots);
  const double own_room = lent > 0 ? std::max(room, 0.0) + lent : room;
  if (account.unseen + 1 <= own_room + kStreamRounding) return {};
  return hold(kUnseenStreams, id, account.unseen, 0, std::max(room, 0.0));
}

/// Under an admin's limit, a scout counts as one slot. One may go beyond a full limit, or a user's
/// CPU-bound jobs would never become known.
Verdict check_scouts(const Judge& judge, const Request& job) {
  const Demand& demand = job.demand;
  if (!demand.is_scout()) return {};
  const Scouts::Batch batch = judge.scouts.batch_of(demand, judge.resources, judge.now);
  bool is_full = batch.is_full() && !job.overdue;
  for (const PartyLimit& limit : judge.limits(demand.scouts).orders.limits) {
    if (!limit.covers(demand.user, demand.account)) continue;
    const double used = judge.ledger.accounts[demand.scouts].tenants.slots_under(limit);
    if (!limit.allows(used, 0)) return hold(kPartyLimit, demand.scouts, used, 1, limit.slots);
    is_full = is_full || (batch.unmeasured > 0 && !limit.allows(used + batch.unmeasured, 1));
  }
  return is_full ? hold(kScouts, demand.scouts, batch.taken) : Verdict{};
}

/// How good a replica is for the job: the manual gives the formula.
double score(const Judge& judge, const Demand& demand, ResourceId id) {
  constexpr double kLeast = 0.01;
  constexpr double kUnknownHeadroom = 0.25;
  constexpr double kAffinity = 4;
  // A CPU-bound job is admitted everywhere, but is still better off away from a blocked SE.
  constexpr double kBlocked = 1e-9;
  const Limits& limits = judge.limits(id);
  if (limits.orders.is_closed || limits.load_blocks()) return kBlocked;
  const double free = std::max(limits.budget - judge.ledger.accounts[id].used, kLeast);
  double headroom = limits.fallback ? kUnknownHeadroom : 1;
  if (limits.load) headroom = std::max(1 - *limits.load / judge.resources[id].high(), kLeast);
  const bool serves = std::any_of(demand.files.begin(), demand.files.end(), [&](FileUse file) {
    const std::uint64_t file_id = FilePacer::id_of(file.key, id);
    return judge.files.find(file_id) != nullptr ||
           (judge.promised != nullptr && judge.promised->contains(file_id));
  });
  return free * headroom * (serves ? kAffinity : 1);
}

double unit_interval(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace

Seconds overdue_interval(const Config& config) {
  // The monitor must have seen each such start before the next.
  return std::max(config.poll_interval, config.settings.max_wait / 10);
}

// A sweep calls this for every waiting job.
[[gnu::flatten]] Verdict Judge::decide(const Request& job, ResourceId storage) const {
  const Demand& demand = job.demand;
  if (const Verdict verdict = check_closures(*this, job, storage); !verdict.admitted())
    return verdict;
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    Verdict verdict = check_party_limits(*this, demand, claim.resource, claim.slots);
    if (verdict.admitted()) verdict = check_load(*this, job, claim);
    if (!verdict.admitted()) return verdict;
  }
  for (const FileUse& file : demand.files) {
    files.prefetch(FilePacer::id_of(file.key, file.storage_given(storage)));
  }
  for (std::size_t i = 0; i < demand.files.size(); ++i) {
    const FileUse& file = demand.files[i];
    Verdict verdict = check_file(*this, job, file.key, file.storage_given(storage));
    verdict.file = static_cast<std::uint16_t>(i);
    if (!verdict.admitted()) return verdict;
  }
  if (Verdict verdict = check_burst(*this, demand, storage); !verdict.admitted()) return verdict;
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    Verdict verdict = check_room(*this, job, claim, claim.resource == storage ? job.kept : 0);
    verdict.fallback = limits(claim.resource).fallback;
    if (!verdict.admitted()) return verdict;
  }
  if (!job.overdue && counts_opening(demand, resources, now)) {
    if (const Verdict verdict = check_opening(*this, demand); !verdict.admitted()) return verdict;
  }
  if (const Verdict verdict = check_scouts(*this, job); !verdict.admitted()) return verdict;
  return {.overdue = job.overdue, .resource = storage};
}

Verdict Judge::choose(const Request& job, std::uint64_t dice) const {
  if (!job.demand.has_replicas()) return decide(job, job.demand.storage);
  Verdict best;
  double best_score = 0;
  double total = 0;
  for (const Claim& claim : job.demand.claims) {
    if (!claim.replica) break;
    const Verdict verdict = decide(job, claim.resource);
    if (!verdict.admitted()) {
      // The cause that is nearest to a start says most about the wait.
      if (total == 0 && (best.admitted() || verdict.cause->kind > best.cause->kind)) best = verdict;
      continue;
    }
    const double own = score(*this, job.demand, claim.resource);
    total += own;
    const bool wins = config.replica_choice == ReplicaChoice::kBest
                          ? own > best_score
                          : unit_interval(mix(dice, claim.resource)) * total < own;
    if (wins) {
      best = verdict;
      best_score = own;
    }
  }
  return best;
}

Time Judge::deadlocked_at(ResourceId id) const {
  const Limits& own = limits(id);
  if (own.state != LoadState::kUnderused || own.orders.is_closed || own.budget <= 0)
    return Time::max();
  return ledger.accounts[id].last_change + overdue_interval(config);
}

Verdict Judge::behind_earlier_jobs(ResourceId id) const {
  return hold(kBehindEarlierJobs, id, ledger.accounts[id].used, 0, limits(id).budget);
}

}  // namespace iogate
