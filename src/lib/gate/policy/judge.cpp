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
constexpr Cause kLoad{"load", Kind::kLoad, "load {have:.2f} >= {limit:.2f}"};

Verdict check_load(const Judge& judge, const Request& job, ResourceId id) {
  const Limits& limits = judge.limits(id);
  const Override& orders = limits.orders;
  if (orders.is_closed)
    return orders.reopens_at ? hold_at(kClosedUntil, id, *orders.reopens_at) : hold(kClosed, id);
  if (orders.closes_at && job.ends > *orders.closes_at)
    return hold_at(kClosing, id, *orders.closes_at);
  const Account& account = judge.ledger.accounts[id];
  if (job.overdue && judge.now >= account.next_overdue) return {};
  const double load = limits.load.value_or(0);
  if (limits.load_blocks) return hold(kLoad, id, load, 0, limits.threshold);
  // Controller=auto tolerates a load over High only from the jobs that it has let in itself.
  const double high = judge.resources[id].high();
  const bool is_others = account.io_running == 0 && account.unseen == 0 &&
                         limits.state == LoadState::kNormal && limits.occupancy;
  return is_others && load >= high ? hold(kLoad, id, load, 0, high) : Verdict{};
}

/// The jobs on one file of one SE.
struct Readers {
  ResourceId storage;
  /// Null if none has started lately.
  const FilePacer::Record* record;
  /// Those that this plan has released.
  int promised;
};

constexpr Cause kSameFile{"same_file", Kind::kFile, "{file}: {limit:g} starts per {window:g} s"};

Verdict check_even_spacing(const Judge& judge, const Readers& file) {
  const Limits& limits = judge.limits(file.storage);
  const double spent =
      file.record != nullptr ? file.record->spacing.spent_at(judge.now, limits.file_rate) : 0;
  const double wanted = spent + file.promised + 1;
  if (fits(wanted, limits.file_burst)) return {};
  if (file.promised == 0) {
    retry(judge, judge.now + Seconds((wanted - limits.file_burst) / limits.file_rate));
  }
  const double per_window = limits.file_rate * judge.config.settings.same_file_window.count();
  return hold(kSameFile, file.storage, 0, 1, std::round(10 * per_window) / 10);
}

Verdict check_starts_per_window(const Judge& judge, const Readers& file, int most) {
  if (most == 0) return {};
  if (const int left = most - file.promised; left > 0) {
    if (file.record == nullptr || std::ssize(file.record->starts) < left) return {};
    const Time free_at =
        *(file.record->starts.end() - left) + judge.config.settings.same_file_window;
    if (judge.now >= free_at) return {};
    retry(judge, free_at);
  }
  return hold(kSameFile, file.storage, most, 1, most);
}

constexpr Cause kLeader{"leader", Kind::kFile, "{file}: one job leads by {limit:g} s"};

Verdict check_leader(const Judge& judge, const Readers& file, int running) {
  // With no job running on a cold file, its leader has failed and the next job leads.
  if (running == 0 || (file.record != nullptr && judge.now >= file.record->warm_at)) return {};
  if (file.record != nullptr) retry(judge, file.record->warm_at);
  return hold(kLeader, file.storage, 0, 1, leader_time(judge.config, file.storage).count());
}

constexpr Cause kFileRunning{"file_running", Kind::kFile, "{file}: {have:g} running >= {limit:g}"};

Verdict check_file(const Judge& judge, const Request& job, FileKey key, ResourceId storage) {
  const std::uint64_t id = FilePacer::id_of(key, storage);
  Readers file{storage, judge.files.find(id), 0};
  if (judge.promised != nullptr) {
    const auto found = judge.promised->find(id);
    if (found != judge.promised->end()) file.promised = found->second;
  }
  if (file.record == nullptr && file.promised == 0) return {};

  const Settings& settings = judge.config.settings;
  const int running = file.promised + (file.record != nullptr ? file.record->running : 0);
  if (settings.same_file_running > 0 && running >= settings.same_file_running &&
      !(job.overdue && judge.is_deadlocked(storage))) {
    return hold(kFileRunning, storage, running, 1, settings.same_file_running);
  }
  if (judge.config.resources[storage].same_file == SameFile::kLeader) {
    return check_leader(judge, file, running);
  }
  return settings.same_file ? check_starts_per_window(judge, file, *settings.same_file)
                            : check_even_spacing(judge, file);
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
constexpr Cause kBudget{"budget", Kind::kRoom, "slots {have:.5g} + {need:.5g} > {limit:.5g}"};
constexpr Cause kPace{"pace", Kind::kRoom, "starts paced at {limit:.3g} slots/s"};

Verdict check_room(const Judge& judge, const Request& job, const Claim& claim, double kept) {
  const ResourceId id = claim.resource;
  const Limits& limits = judge.limits(id);
  const Account& account = judge.ledger.accounts[id];
  // CPU-bound jobs are never held, so "alone" cannot wait for them to end.
  const bool runs_alone = account.io_running == 0 && limits.budget > 0 &&
                          (job.overdue || !fits(claim.slots, limits.budget));
  const bool unbounded = runs_alone || (job.overdue && judge.is_deadlocked(id));
  if (!unbounded && !fits(account.used + claim.slots, limits.budget)) {
    return hold(kBudget, id, account.used, claim.slots, limits.budget);
  }
  const bool behind = (judge.rooms != nullptr && (*judge.rooms)[id].bars(claim.slots, job.until)) ||
                      (kept > 0 && !fits(account.used + kept + claim.slots, limits.budget));
  const double wanted = account.pace.spent_at(judge.now, limits.pace_rate) +
                        std::min<double>(claim.slots, limits.pace_burst);
  if (!fits(wanted, limits.pace_burst)) {
    if (!behind) retry(judge, judge.now + Seconds((wanted - limits.pace_burst) / limits.pace_rate));
    return hold(kPace, id, 0, claim.slots, limits.pace_rate);
  }
  if (behind) return judge.behind_earlier_jobs(id);
  // Only the job's first stream must fit, or a wide job would never start.
  if (limits.occupancy && !job.overdue && judge.config.resources[id].is_storage() &&
      account.unseen + 1 > limits.occupancy->room + kStreamRounding) {
    return hold(kUnseenStreams, id, account.unseen, 0, std::max(limits.occupancy->room, 0.0));
  }
  return {};
}

/// How good a replica is for the job: the manual gives the formula.
double score(const Judge& judge, const Demand& demand, ResourceId id) {
  constexpr double kLeast = 0.01;
  constexpr double kUnknownHeadroom = 0.25;
  constexpr double kAffinity = 4;
  // A CPU-bound job is admitted everywhere, but is still better off away from a blocked SE.
  constexpr double kBlocked = 1e-9;
  const Limits& limits = judge.limits(id);
  if (limits.orders.is_closed || limits.load_blocks) return kBlocked;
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

Seconds leader_time(const Config& config, ResourceId storage) {
  return config.resources[storage].leader_time.value_or(config.settings.same_file_window);
}

Seconds overdue_interval(const Config& config) {
  // The monitor must have seen each such start before the next.
  return std::max(config.poll_interval, config.settings.max_wait / 10);
}

// A sweep calls this for every waiting job.
[[gnu::flatten]] Verdict Judge::decide(const Request& job, ResourceId storage) const {
  const Demand& demand = job.demand;
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    const Verdict verdict = check_load(*this, job, claim.resource);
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
